version: 2
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py

#> 1:10: `version` must be 1, but is '2'
