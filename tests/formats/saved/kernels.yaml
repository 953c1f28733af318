# `orchestrate record` wrote this file, and you may edit it. `orchestrate wheel` makes a wheel that answers the JIT.
version: 1
torch: {jit: true}
include:
  - shapes/kernels.yaml
targets:
  cpu:
    toolchain: host
