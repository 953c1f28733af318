version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    targets:
      cpu: {flag: [-O1]}

#> 7:13: did you mean 'flags'?
