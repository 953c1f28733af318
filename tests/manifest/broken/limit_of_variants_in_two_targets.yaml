version: 1
targets: {cpu: {toolchain: host}, other: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: {from: 1, to: 60000}

#> 6:5: 120,000 variants in all its targets
