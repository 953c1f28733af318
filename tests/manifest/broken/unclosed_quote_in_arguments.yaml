version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    codegen_args: --name 'a

#> 6:19: write it as a list, such as [--head-dim, 576]
