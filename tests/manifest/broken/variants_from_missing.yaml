version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants_from: tuned.json

#> 6:20: cannot read tuned.json
