```yaml
version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
```

#> 1:1: Markdown code fence
