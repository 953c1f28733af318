version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    timeout: soon
    warm: no
    flags: {a: 1}
    kernel_name: 2d
    core: gpu
    check: ref.py

#> 6:14: `timeout` must be a number, but is 'soon'
#> 7:11: `warm` must be true or false, but is 'no'
#> 8:12: `flags` must be a list
#> 9:18: do not start with a digit
#> 10:11: `core` must be 'aic' or 'aiv'
#> 11:12: write `file.py:function`
