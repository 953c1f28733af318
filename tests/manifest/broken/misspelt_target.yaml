version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    targets: [cpuu]

#> 6:15: there is no target 'cpuu'; did you mean 'cpu'?
