// What the three kernels share. Each works on one 16 x 64 tile of floats, and gets its arguments as an array.
#pragma once

#include <pto/pto-inst.hpp>

using namespace pto;

using Global = GlobalTensor<float, Shape<1, 1, 1, 16, 64>, Stride<1, 1, 1, 64, 1>>;
using Local = Tile<TileType::Vec, float, 16, 64, BLayout::RowMajor, 16, 64>;

AICORE inline void load(Local &tile, int offset, int64_t address) {
  Global source(reinterpret_cast<__gm__ float *>(address));
  TASSIGN(tile, offset);
  TLOAD(tile, source);
  set_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
  wait_flag(PIPE_MTE2, PIPE_V, EVENT_ID0);
}

AICORE inline void store(int64_t address, Local &tile) {
  Global destination(reinterpret_cast<__gm__ float *>(address));
  set_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
  wait_flag(PIPE_V, PIPE_MTE3, EVENT_ID0);
  TSTORE(destination, tile);
}
