version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    depends: "data\tiles\sizes.json"

#> 6:25: write / between folders
