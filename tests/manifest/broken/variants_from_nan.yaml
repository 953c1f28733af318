version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants_from: parts/nan.json

#> parts/nan.json:1:8: 'NaN' cannot be looked up
