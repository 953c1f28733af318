version: 1
targets: {cpu: {toolchain: hots}}
kernels:
  a: {scirpt: gen.py, variants: {n: []}}
  b: {script: gen.py, variants: {n: [1]}, dispatch: [m]}

#> 2:28: did you mean 'host'?
#> 4:7: did you mean 'script'?
#> 4:34: has no values
#> 5:54: names no parameter 'm'
