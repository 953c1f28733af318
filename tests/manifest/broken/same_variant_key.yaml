version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      scale: [1.5, "1p5"]

#> 6:5: the variants (scale=1.5) and (scale='1p5') both get the key 'scale1p5'
