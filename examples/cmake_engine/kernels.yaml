version: 1
library: engine_kernels
macro_prefix: ENGINE

targets:
  cpu: {toolchain: host}

kernels:
  add_bias:
    script: kernels/add_bias.py
    function: add_bias
    variants:
      width: [4, 8, 16]
    wrappers: [wrappers/add_bias.cpp]
