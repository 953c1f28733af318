// args: x, y, out. out = x + y
#include "tile.h"

extern "C" __global__ AICORE void kernel_entry(__gm__ int64_t *args) {
  Local x, y;
  load(x, 0, args[0]);
  load(y, 0x1000, args[1]);
  TADD(x, x, y);
  store(args[2], x);
}
