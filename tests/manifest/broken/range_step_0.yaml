version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: {from: 1, to: 8, step: 0}

#> 7:33: `step` cannot be 0
