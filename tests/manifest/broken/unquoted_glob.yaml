version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    depends: *json

#> 6:14: A value that starts with * needs quotes
