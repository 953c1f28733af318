version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      release: [1.1, 1.10]

#> 7:22: '1.1' and '1.10' are the same value
