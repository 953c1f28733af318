version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script:gen.py

#> 5:5: a colon needs a space after it
