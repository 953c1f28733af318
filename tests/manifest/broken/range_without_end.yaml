version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: {from: 8, stop: 1}

#> 7:10: a range needs the key 'to'
#> 7:20: unknown key 'stop'
