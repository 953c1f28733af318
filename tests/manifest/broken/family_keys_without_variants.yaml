version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    dispatch: [n]

#> 6:5: `dispatch` needs `variants`
