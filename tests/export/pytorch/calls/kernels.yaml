version: 1
torch: {namespace: calls}
targets:
  cpu: {toolchain: host}
x-python: &python {script: functions.py}
kernels:
  twice: {<<: *python, function: twice, variants: {dtype: [float16, float32]}}
  rot:
    <<: *python
    function: rot
    variants: [{dim: 4, rot_dim: 4, negate: true}, {dim: 8, rot_dim: 8, negate: true}]
  bucket:
    <<: *python
    function: bucket
    variants: {tokens: [4, 64]}
    dispatch: {tokens: at_least}
    read_from: {tokens: "x.shape[0]"}
  affine: {<<: *python, function: affine, variants: {n: 4, with_bias: [false, true]}}
  moved: {<<: *python, function: moved, codegen_args: {offset: "{by}"}, variants: {by: [1, 2]}}
  gapped: {<<: *python, function: gapped, variants: {offset: [1], width: [2, 3]}}
  capped: {<<: *python, function: capped, variants: {width: [2], cap: [null, 5]}}
  with_size: {<<: *python, function: with_size}
  typed:
    <<: *python
    function: typed
    variants:
      - {limit: [null], tile: [[1, [2, 3]]], config: [{config: {step: 1}}], kind: torch.float16}
      - {limit: 5, tile: [[4, [5, 6]]], config: [{config: {step: 2, sign: -1}}], kind: T.float32}
    variant_key: l{limit}
  low_bits: {<<: *python, function: low_bits}
  grid: {<<: *python, function: grid}
  transposed: {<<: *python, function: transposed, variants: {flip: [false, true]}, sizes: [m, k]}
  scripted: {script: script.py, variants: [{width: 4, limit: 4}, {width: 8, limit: 4}]}
  running: {source: running.cpp}
  sums:
    source: sums.cpp
    flags: ["-DWIDTH={width}"]
    variants: {width: [2, 3]}
    shapes: {x: [rows, width], out: [rows], counts: {shape: [1], dtype: int32}}
    outputs: [out, counts]
