version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    timeout: !!python/object/apply:os.mkdir [ran]

#> 6:14: the tag !!python/object/apply:os.mkdir is not allowed
