version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    defines: {DIM: 1, SHARED: 1}
  j: {script: gen.py, defines: {DIM: 2, SHARED: 1}}

#> 7:33: both have the macro DIM
