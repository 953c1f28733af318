version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
include: parts/cycle.yaml

#> parts/cycle.yaml:1:10: cycle: include_cycle.yaml -> parts/cycle.yaml -> include_cycle.yaml
