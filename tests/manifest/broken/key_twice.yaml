version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    script: gen.py

#> 6:5: the key 'script' is already on line 5
