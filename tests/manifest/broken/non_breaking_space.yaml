version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py

#> 2:8: line 1 has a non-breaking
