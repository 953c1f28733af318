version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      width: [1]
    variant_key: "w{widht}"

#> 8:18: did you mean 'width'?
