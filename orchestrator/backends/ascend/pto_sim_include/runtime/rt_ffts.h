// Generated sources include this CANN header, for the address of cross-core flags. The simulator has none.
#pragma once

#include <cstdint>

inline int rtGetC2cCtrlAddr(uint64_t *address, uint32_t *length) {
  *address = 0;
  *length = 0;
  return 0;
}
