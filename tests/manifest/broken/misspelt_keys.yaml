version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    Script: gen.py
    codegen-args: []
    targtes: [cpu]

#> 5:5: unknown key 'Script' in the kernel 'k'; did you mean 'script'?
#> 6:5: did you mean 'codegen_args'?
#> 7:5: did you mean 'targets'?
