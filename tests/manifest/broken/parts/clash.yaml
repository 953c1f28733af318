library: other
kernels:
  k: {script: ../gen.py}
