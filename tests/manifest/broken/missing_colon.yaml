version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k
    script: gen.py

#> 5:11: the colon on the line above
