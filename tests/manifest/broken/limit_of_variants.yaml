version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: {from: 1, to: 1000}
      m: {from: 1, to: 1e9}

#> 6:5: 1,000,000,000,000 variants in all its targets, over the limit of 100,000
