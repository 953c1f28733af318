version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    variants:
      n: [1]
      m: [1, 2]
    variant_key: "n{n}"

#> 9:18: (n=1 m=1) and (n=1 m=2) both get the key 'n1'
