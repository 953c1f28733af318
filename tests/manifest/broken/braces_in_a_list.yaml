version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    flags: [-DN={n}]

#> 6:17: a value that holds braces needs quotes
