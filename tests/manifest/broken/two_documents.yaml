version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
---
library: other

#> 7:1: a second YAML document
