version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    kernel_name: same
  j:
    script: gen.py
    kernel_name: same

#> 9:18: 'k' (same_kernel_name.yaml:6:18) and 'j' both have the kernel_name same
