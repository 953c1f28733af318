version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variant_key: {m}x{n}

#> 6:21: starts with a brace needs quotes
