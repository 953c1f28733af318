version: 1
library: engine_kernels
python_path: [.]

targets:
  cpu: {toolchain: host}
  npu: {toolchain: ascendc, arch: a3, python: "${ASCEND_PYTHON:-python3}"}

defaults:
  module: engine.kernels.{kernel}
  variants_from: engine.kernels.{kernel}:{Kernel}.rows
  dispatch_from: engine.kernels.{kernel}:{Kernel}.FIELDS
  symbol: "engine_{kernel}__{variant_key}_call"
  templates: {"{kernel}.table.inc": templates/table.inc.j2}
  defines: {"ENGINE_{KERNEL}_TABLE": '"{kernel}.table.inc"'}
  targets:
    cpu: {function: "{Kernel}.for_cpu", wrappers: "wrappers/{kernel}.cpp"}
    npu: {function: "{Kernel}.for_npu"}

kernels:
  residual_add:
  scale:
