version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [.nan, 99999999999999999999]

#> 7:11: cannot be looked up
#> 7:17: cannot be looked up
