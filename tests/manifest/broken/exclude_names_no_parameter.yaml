version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      size: [1, 2]
    exclude: [{sise: 1}, {}]

#> 8:16: names no parameter 'sise'; did you mean 'size'?
#> 8:26: this `exclude` item names no parameter
