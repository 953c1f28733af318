version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: []

#> 7:7: the parameter 'n' has no values
