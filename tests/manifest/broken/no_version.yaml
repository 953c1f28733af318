targets: {cpu: {toolchain: host}}
kernels: {k: {script: gen.py}}

#> 1:1: add `version: 1`
