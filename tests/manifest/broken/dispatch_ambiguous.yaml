version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [1]
      m: [1, 2]
    dispatch: [n]

#> 9:15: cannot tell the variants (n=1 m=1) and (n=1 m=2) apart
