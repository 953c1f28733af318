#pragma once

#include <cstdint>
#include <vector>

struct Matrix {
  Matrix(int64_t rows, int64_t width) : rows(rows), width(width), values(rows * width) {}
  const int64_t rows, width;
  std::vector<float> values;
};

void residual_add(Matrix &x, const Matrix &update);
void scale(Matrix &x, int64_t head_dim);
