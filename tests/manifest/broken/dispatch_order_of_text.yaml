version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [64, 1_024]
    dispatch: {n: at_least}

#> 8:15: 'n' mixes numbers with the text '1_024', which `at_least` cannot order
