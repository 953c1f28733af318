version: 1
targets: {cpu: {toolchain: host}}
kernels:
  none: {timeout: 1}
  both: {script: gen.py, module: gen}
  hand: {source: gen.py, function: f}

#> 4:3: needs one of `script`, `module` and `source`
#> 5:26: has both `script` and `module`
#> 6:26: `function` needs a `script` or a `module`
