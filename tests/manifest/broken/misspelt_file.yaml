version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k: {script: gne.py}

#> 4:15: did you mean 'gen.py'?
