version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [1]
  k_n1: {script: gen.py}

#> 8:3: both have the symbol k_n1_call
