version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
  k:
    script: gen.py

#> 6:3: the key 'k' is already on line 4
