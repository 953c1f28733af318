# From a model that uses TileLang's JIT to a wheel of tuned operators. On a GPU, write `-t hopper`.
#   orchestrate record -o shapes -- python model.py --jit
#   orchestrate tune -t cpu
#   pip wheel --no-deps --no-build-isolation -C target=cpu .      # or: orchestrate wheel -t cpu
#   pip install demo-*.whl && python model.py                     # wherever there is torch
version: 1
torch: {namespace: demo}
targets:
  cpu: {toolchain: host}
  hopper: {toolchain: cuda, arch: sm_90a}
kernels:
  linear:
    script: linear.py
    function: linear
    variants_from: shapes/linear.json
    check: check.py:linear
    targets:
      cpu:
        codegen_args: {on_gpu: false}
        tune: {tile_n: [32, 128]}
      hopper:
        codegen_args: {on_gpu: true}
        tune: {tile_n: [32, 64, 128], stages: [2, 3]}
