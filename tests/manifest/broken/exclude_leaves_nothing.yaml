version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [1, 2]
    exclude: [{n: [1, 2]}]

#> 8:14: `exclude` leaves no variant
