// args: x, the bits of a float, out. out = x + that float
#include "tile.h"

extern "C" __global__ AICORE void kernel_entry(__gm__ int64_t *args) {
  Local x;
  load(x, 0, args[0]);
  TADDS(x, x, __builtin_bit_cast(float, static_cast<uint32_t>(args[1])));
  store(args[2], x);
}
