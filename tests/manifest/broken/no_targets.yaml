version: 1
targets: {}
kernels: {k: {script: gen.py}}

#> 2:1: `targets` is empty
