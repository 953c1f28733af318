version: "1"
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py

#> 1:10: must be 1, but is '1'; remove the quotes
