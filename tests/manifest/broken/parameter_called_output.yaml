version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      output: [a]

#> 6:5: a script gets `--output` from the build
