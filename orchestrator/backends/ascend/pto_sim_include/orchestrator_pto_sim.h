// What a PTO source needs around the CPU simulator that comes with the PTO headers.
#pragma once

#include <cstdint>

#define __CPU_SIM
#define __biasbuf__
#include <pto/pto-inst.hpp>
// Only now: with it the PTO headers would choose the NPU, and without it tilelang's templates are empty.
#define __CCE_AICORE__ 220

// The simulator runs one instruction after another, so there is nothing to synchronise.
#ifndef EVENT_ID1
#define EVENT_ID1 1
#define EVENT_ID2 2
#define EVENT_ID3 3
#define EVENT_ID4 4
#define EVENT_ID5 5
#define EVENT_ID6 6
#define EVENT_ID7 7
#endif
inline void set_ffts_base_addr(uint64_t) {}

// tilelang's templates mention these. They are not defined, since cores do not run side by side here.
void ffts_cross_core_sync(pipe_t pipe, uint64_t config);
void wait_flag_dev(int64_t flag);
void set_intra_block(pipe_t pipe, int64_t flag);
void wait_intra_block(pipe_t pipe, int64_t flag);

namespace orchestrator_pto_sim {

template <class Kernel>
void launch(int64_t blocks, uint32_t sub_blocks, Kernel kernel) {
  for (int64_t block = 0; block < blocks; ++block) {
    for (uint32_t sub_block = 0; sub_block < sub_blocks; ++sub_block) {
      pto::cpu_sim::ScopedExecutionContext context(static_cast<uint32_t>(block), sub_block, sub_blocks);
      kernel();
    }
  }
}

}  // namespace orchestrator_pto_sim
