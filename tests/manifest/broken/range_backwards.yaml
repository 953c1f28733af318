version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: {from: 8, to: 1}

#> 7:10: steps of 1 never get from 8 to 1
