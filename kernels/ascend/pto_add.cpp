// z = x + y over one 16 x 64 tile, written directly in PTO.
#include <pto/pto-inst.hpp>

using namespace pto;

extern "C" __global__ AICORE void kernel_add(__gm__ float *x, __gm__ float *y, __gm__ float *z) {
  using Global = GlobalTensor<float, Shape<1, 1, 1, 16, 64>, Stride<1, 1, 1, 64, 1>>;
  using Local = Tile<TileType::Vec, float, 16, 64, BLayout::RowMajor, 16, 64>;
  Local left, right, total;
  TASSIGN(left, 0);
  TASSIGN(right, 0x1000);
  TASSIGN(total, 0x2000);
  Global global_x(x), global_y(y), global_z(z);

  TLOAD(left, global_x);
  TLOAD(right, global_y);
  set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
  wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
  TADD(total, left, right);
  set_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
  wait_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
  TSTORE(global_z, total);
}
