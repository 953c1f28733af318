version: 1
library: tilelang_kernels
macro_prefix: XLLM_TL

# `orchestrate build` skips the targets whose tools are missing; `orchestrate doctor` says how to get them.
targets:
  cpu: {toolchain: host}
  hopper: {toolchain: cuda, arch: sm_90a}
  a3: &tilelang_ascend
    toolchain: ascendc
    arch: a3
    python: ${ASCEND_PYTHON:-python3}
  a3_pto: {<<: *tilelang_ascend, toolchain: pto}
  sim: {<<: *tilelang_ascend, toolchain: pto_sim}
  a3_device: {<<: *tilelang_ascend, toolchain: aicore}
  a5: {toolchain: ascendc, arch: a5}

kernels:
  rope:
    script: kernels/rope.py
    codegen_args: [--head-dim, 576, --rope-dim, 64, --skip-ref-check]
    kernel_name: rope_in_place
    entry_macro: XLLM_TL_ROPE_ENTRY
    cmake_name: tilelang_rope
    defines: {XLLM_TL_ROPE_HEAD_DIM: 576, XLLM_TL_ROPE_ROPE_DIM: 64}
    wrappers: [wrappers/rope_wrapper.cpp]
    check: kernels/checks.py:rope
    targets:
      cpu:
      hopper:
      a3: &npu_rope
        script: kernels/ascend/rope.py
        function: rope_in_place
        codegen_args: {head_dim: 576, rope_dim: 64}
        wrappers: [wrappers/npu_rope_wrapper.cpp]
      a3_pto: *npu_rope
      sim: {<<: *npu_rope, wrappers: []}
      a5: {<<: *npu_rope, script: kernels/ascend/a5.py, wrappers: []}

  vector_add:
    script: kernels/elementwise.py
    function: vector_add
    check: kernels/checks.py:vector_add
    targets:
      cpu:
      hopper:
      a3: &npu_add {script: kernels/ascend/basic.py}
      a3_pto: *npu_add
      sim: *npu_add
      a5: {script: kernels/ascend/a5.py}

  silu_mul:
    script: kernels/elementwise.py
    function: silu_mul
    check: kernels/checks.py:silu_mul
    targets: [cpu, hopper]

  transpose:
    script: kernels/rows.py
    function: transpose
    check: kernels/checks.py:transpose
    targets: &cpu_and_gpu
      cpu: {codegen_args: {on_gpu: false}}
      hopper: {codegen_args: {on_gpu: true}}

  row_sum:
    script: kernels/rows.py
    function: row_sum
    check: kernels/checks.py:row_sum
    targets: *cpu_and_gpu

  matmul:
    script: kernels/matmul.py
    function: matmul
    check: kernels/checks.py:matmul
    targets:
      cpu:
        codegen_args: {on_gpu: false}
        variants: {n: [64, 128], k: [64, 256], dtype: [float32]}
      hopper:
        codegen_args: {on_gpu: true}
        variants: {n: [1024, 4096], k: [1024], dtype: [float16, bfloat16]}
        tune:
          - {tile: [[128, 128, 64]], threads: 128, stages: 3, panel: 0}
          - {tile: [[128, 128, 64]], threads: [128, 256], stages: [3, 4], panel: 8}
          - {tile: [[128, 256, 64], [256, 128, 64]], threads: 256, stages: [3, 4], panel: [8, 16]}
      a3: &npu_matmul
        script: kernels/ascend/basic.py
        variants: {m: [128], n: [64, 128], k: [128]}
      a3_pto: *npu_matmul
      sim: *npu_matmul

  pdl_scale:
    script: kernels/pdl.py
    function: scale
    check: kernels/checks.py:pdl_scale
    targets: [hopper]

  pdl_shift:
    script: kernels/pdl.py
    function: shift
    check: kernels/checks.py:pdl_shift
    targets: [hopper]

  pto_add:
    source: kernels/ascend/pto_add.cpp
    entry: kernel_add
    core: aiv
    check: kernels/checks.py:pto_add
    targets:
      a3_pto:
      sim:
      a3_device: {func_id: 0}
