# The project's PDL pair, with the overlap and without it.
version: 1
library: pdl
targets:
  hopper: {toolchain: cuda, arch: sm_90a}
kernels:
  scale: {script: ../kernels/pdl.py, function: scale, variants: {pdl: [true, false]}}
  shift: {script: ../kernels/pdl.py, function: shift, variants: {pdl: [true, false]}}
