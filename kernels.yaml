version: 1
library: tilelang_kernels
macro_prefix: XLLM_TL

targets:
  cpu: {toolchain: host}
  hopper: {toolchain: cuda, arch: sm_90a}

kernels:
  rope:
    script: kernels/rope.py
    codegen_args: [--head-dim, 576, --rope-dim, 64, --skip-ref-check]
    kernel_name: rope_in_place
    entry_macro: XLLM_TL_ROPE_ENTRY
    cmake_name: tilelang_rope
    defines: {XLLM_TL_ROPE_HEAD_DIM: 576, XLLM_TL_ROPE_ROPE_DIM: 64}
    wrappers: [wrappers/rope_wrapper.cpp]
    targets: [cpu, hopper]

  vector_add:
    script: kernels/elementwise.py
    function: vector_add
    targets: [cpu, hopper]

  silu_mul:
    script: kernels/elementwise.py
    function: silu_mul
    targets: [cpu, hopper]

  transpose:
    script: kernels/rows.py
    function: transpose
    targets:
      cpu: {codegen_args: {on_gpu: false}}
      hopper: {codegen_args: {on_gpu: true}}

  row_sum:
    script: kernels/rows.py
    function: row_sum
    targets:
      cpu: {codegen_args: {on_gpu: false}}
      hopper: {codegen_args: {on_gpu: true}}

  matmul:
    script: kernels/matmul.py
    function: matmul
    targets:
      cpu:
        codegen_args: {on_gpu: false}
        variants: {n: [64, 128], k: [64, 256], dtype: [float32]}
      hopper:
        codegen_args: {on_gpu: true}
        variants: {n: [1024, 4096], k: [1024], dtype: [float16, bfloat16]}

  pdl_scale:
    script: kernels/pdl.py
    function: scale
    targets: [hopper]

  pdl_shift:
    script: kernels/pdl.py
    function: shift
    targets: [hopper]
