version: 1
torch: {namespace: tritons}
defaults: {script: kernels.py, function: "{kernel}"}
targets:
  gpu: {toolchain: cuda, arch: sm_90a, python: "${TRITON_PYTHON}"}
  old: {toolchain: cuda, arch: sm_80, python: "${TRITON_PYTHON}"}
kernels:
  add:
    arg_types: {x: "*{dtype}", y: "*{dtype}|*{dtype}:any", out: "*{dtype}", n: "i32:1|i32:16|i32"}
    codegen_args: {BLOCK: 256, num_warps: 2}
    variants: {dtype: [fp16, fp32]}
    grid: ["cdiv(n, BLOCK)"]
    shapes: {x: [n], y: [n], out: [n]}
    outputs: out
    targets: gpu
  affine:
    arg_types: {x: "*fp32", bias: "*fp32|none", width: "i32:16", seed: i32, scale: fp32}
    shapes: {x: [rows, width]}
    grid: [rows, "cdiv(width, BLOCK)"]
    targets: gpu
  total:
    arg_types: {x: "*fp8e5", out: "*fp32", n: i32}
    codegen_args: {KIND: tl.float32}
    variants: {BLOCK: [16, 128]}
    grid: 1
    targets: gpu
  scalars:
    arg_types: {out: "*fp64", unused: "*i8", flag: i1, wide: i64, huge: u64}
    codegen_args: {eps: 0.25}
    grid: 1
    targets: gpu
  matmul:
    arg_types: {a: "*fp16", b: "*fp16", c: "*fp16", M: "i32:16", N: "i32:16", K: "i32:16", b_row: "i32:1", b_column: "i32:16"}
    shapes: {a: [M, K], b: {shape: [K, N], strides: [b_row, b_column]}, c: [M, N]}
    outputs: c
    grid: ["M // BM", "N // BN"]
    tune: autotune
    check: cases.py:check_matmul
    targets: gpu
  described:
    arg_types: {source: "tensordesc<fp32>", out: "tensordesc<fp32>"}
    shapes: {source: {shape: [rows, width], strides: [step, 1]}, out: [rows, width]}
    grid: ["cdiv(rows, ROWS)", "cdiv(width, 32)"]
  with_scratch:
    arg_types: {x: "*fp32", rows: "i32:16", width: "i32:16"}
    grid: ["rows // 16"]
    targets: gpu
  overlapping:
    arg_types: {x: "*fp32", blocks: i32}
    codegen_args: {launch_pdl: true, num_ctas: 2}
    grid: [blocks]
    targets: gpu
