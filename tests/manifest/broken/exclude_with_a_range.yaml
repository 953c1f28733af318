version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [1, 2]
    exclude: [{n: {from: 1, to: 1}}]

#> 8:19: not a range
