typedef float real;
extern "C" void call(const real *x, int rows, real *out, void *counts) {
  for (int row = 0; row < rows; ++row) {
    out[row] = 0;
    for (int i = 0; i < WIDTH; ++i) out[row] += x[row * WIDTH + i];
  }
  *(int *)counts = rows * WIDTH;
}
