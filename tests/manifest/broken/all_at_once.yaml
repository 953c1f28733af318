version: 1
libary: x
targets: {cpu: {toolchain: host, batch: 0}}
kernels:
  a: {script: missing.py}
  b: {script: gen.py, variants: {n: {from: 1, to: 2, step: 0}}}
  c: {script: gen.py, kernel_name: a}

#> 2:1: did you mean 'library'?
#> 3:41: `batch` should be greater than or equal to 1
#> 5:15: there is no file
#> 6:60: `step` cannot be 0
#> 7:36: both have the kernel_name a
