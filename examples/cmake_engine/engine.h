#pragma once

#include <vector>

// A model of one layer, over two rows of ones.
std::vector<float> forward(int width);
