#pragma once

#include <vector>

// Adds `bias` to each row of `x`. Throws std::invalid_argument if no kernel was built for that width.
void add_bias(std::vector<float> &x, const std::vector<float> &bias);
