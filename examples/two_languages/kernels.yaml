version: 1
targets:
  gpu: {toolchain: cuda, arch: [sm_80, sm_90a]}
kernels:
  square:  # TileLang
    script: square.py
    function: square
  row_sum:  # Triton
    script: row_sum.py
    function: row_sum
    arg_types: {x: "*fp32", sums: "*fp32", width: "i32:16|i32"}
    codegen_args: {BLOCK: 256}
    shapes: {x: [rows, width], sums: [rows]}
    grid: [rows]
