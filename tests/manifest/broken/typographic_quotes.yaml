version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    codegen_args: [“fast”]

#> 6:20: typographic quote
