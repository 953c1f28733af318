version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [1]
      tile: [{n: 2, m: 3}]

#> 8:7: the parameter 'n' gets values twice
