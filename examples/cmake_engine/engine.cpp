#include "engine.h"

#include <numeric>

#include "add_bias.h"

std::vector<float> forward(int width) {
  std::vector<float> x(2 * width, 1.0f), bias(width);
  std::iota(bias.begin(), bias.end(), 0.0f);
  add_bias(x, bias);
  return x;
}
