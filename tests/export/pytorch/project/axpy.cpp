extern "C" int call(const float *x, float *y, float factor, int n) {
  if (n < 0) return 7;
  for (int i = 0; i < n; ++i) y[i] += factor * x[i];
  return 0;
}
extern "C" const char *get_last_error() { return "a negative length"; }
