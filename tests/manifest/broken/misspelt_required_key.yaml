version: 1
targets: {cpu: {toolchian: host}}
kernels: {k: {script: gen.py}}

#> 2:17: did you mean 'toolchain'?
