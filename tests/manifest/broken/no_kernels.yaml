version: 1
targets: {cpu: {toolchain: host}}
kernels: {}

#> 3:1: at least one kernel
