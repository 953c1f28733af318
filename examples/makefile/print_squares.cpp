#include <cstdio>

#include "kernels.h"

int print_squares(float first) {
  float x[SQUARE_LENGTH];
  for (float &value : x) value = first++;
  if (KERNELS_SQUARE_ENTRY(x) != 0) return 1;
  std::printf("%s:", SQUARE_TITLE);
  for (float value : x) std::printf(" %g", value);
  std::printf("\n");
  return 0;
}
