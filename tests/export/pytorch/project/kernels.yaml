version: 1
torch: {namespace: sample}
targets:
  cpu: {toolchain: host}
kernels:
  matmul:
    script: generators.py
    function: matmul
    variants: [{n: [8, 24], k: 16, dtype: float32}, {n: 8, k: 32, dtype: float64}]
  shift:
    script: generators.py
    function: shift
    variants: {by: 0.5, mode: [up, down], most: [10, 100]}
    dispatch: {by: exact, mode: exact, most: at_least}
  split: {script: generators.py, function: split}
  count_from: {script: generators.py, function: count_from, outputs: out}
  axpy: {source: axpy.cpp}
  hidden: {source: axpy.cpp, torch: false}
