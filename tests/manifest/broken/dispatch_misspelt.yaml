version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      rows: [1]
      cols: [1]
    dispatch: {rosw: exact, cols: atleast}

#> 9:16: did you mean 'rows'?
#> 9:35: did you mean 'at_least'?
