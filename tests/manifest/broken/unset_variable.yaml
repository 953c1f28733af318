version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: ${NOT_SET_ANYWHERE}/gen.py

#> 5:13: the variable NOT_SET_ANYWHERE is not set
