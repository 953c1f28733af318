version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants_from: parts/cycle.yaml

#> parts/cycle.yaml:1:1: must be a list of assignments
