// Its result shows whether y overlaps x.
extern "C" void call(const float *x, const float *step, float *y) {
  for (int i = 0; i < 4; ++i) y[i] = x[i] + x[0] + *step;
}
