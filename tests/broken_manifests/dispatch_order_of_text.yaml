version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [64, 1_024]
    dispatch: {n: at_least}

#> 8:15: `at_least` compares numbers, but 'n' has the value '1_024'
