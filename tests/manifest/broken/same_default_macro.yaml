version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
  K: {script: gen.py}

#> 6:3: both have the macro KERNELS_K_ENTRY
