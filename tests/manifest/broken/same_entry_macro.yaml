version: 1
targets: {cpu: {toolchain: host}}
kernels:
  k:
    script: gen.py
    entry_macro: SAME
  j:
    script: gen.py
    entry_macro: SAME

#> 9:18: 'k' (same_entry_macro.yaml:6:18) and 'j' both have the macro SAME
