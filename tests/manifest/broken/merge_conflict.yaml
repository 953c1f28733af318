version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
<<<<<<< HEAD
    timeout: 1

#> 6:1: merge conflict
