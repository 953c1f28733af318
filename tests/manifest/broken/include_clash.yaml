version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
include: parts/clash.yaml

#> parts/clash.yaml:1:1: `library` belongs in the top manifest
#> parts/clash.yaml:3:3: the kernel 'k' is already at include_clash.yaml:4:3
