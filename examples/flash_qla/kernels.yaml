# The kernels that flash-qla 0.1.3 uses on Hopper. `make tools` installs that package.
version: 1
library: flash_qla
python_path: [../../.tools/flash-qla]

targets:
  hopper:
    toolchain: cuda
    arch: sm_90a
    chip: {cores: 132}  # the package asks as it is imported

x-arguments:
  - &chunks {chunk_size: 64, accum_dtype: float32, seqlen_dtype: int32}
  - &heads {<<: *chunks, H: 16, Hg: 4, DK: 128, qkva_dtype: bfloat16, b_dtype: float32, is_varlen: true}
  - &states {<<: *heads, DV: 128, g_dtype: float32, state_v_first: false}
  - &forward
    <<: *states
    h0_dtype: float32
    ht_dtype: float32
    h_dtype: bfloat16
    use_initial_state: true
    store_final_state: true
    is_cp: false
  - &backward {<<: *states, scale: 0.088, o_dtype: bfloat16, use_dht: true}
  - &warmup {<<: *chunks, num_heads: 16, threshold: -10.0, g_dtype: float32, mask_dtype: bool}

kernels:
  cumsum:
    module: flash_qla.ops.utils.cumsum
    function: tilelang_chunk_local_cumsum
    codegen_args: {<<: *chunks, H: 16, g_dtype: float32, is_varlen: true, reverse: false, zero_last_chunk: false}
  group_reduce:
    module: flash_qla.ops.utils.group_reduce
    function: tilelang_group_reduce_vector
    codegen_args: {H: 16, Hg: 4, DK: 128, accum_dtype: float32, qkva_dtype: bfloat16}
  kkt_solve:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.kkt_solve
    function: tilelang_kkt_solve
    codegen_args: *heads
  prepare_h:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.prepare_h
    function: tilelang_prepare_h
    codegen_args: {<<: *forward, store_h: true}
  fused_fwd:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.fused_fwd
    function: tilelang_fused_chunk_gdr_fwd
    codegen_args: {<<: *forward, scale: 0.088, o_dtype: bfloat16, store_h: false, store_o: true}
  fused_bwd:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.fused_bwd
    function: tilelang_fused_chunk_gdr_bwd
    codegen_args: {<<: *backward, h_dtype: bfloat16}
  prepare_dh:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.cp_bwd
    function: tilelang_prepare_dh_ws
    codegen_args: {<<: *backward, dht_dtype: float32, dh_dtype: bfloat16, store_dh0: true, store_dh: false, is_cp: true}
  warmup_chunks:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.cp_fwd
    function: tilelang_get_warmup_chunks
    codegen_args: *warmup
  warmup_chunks_bidi:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.cp_fwd
    function: tilelang_get_warmup_chunks_bidi
    codegen_args: *warmup
  correct_h0:
    module: flash_qla.ops.gated_delta_rule.chunk.hopper.cp_fwd
    function: tilelang_correct_h0
    arg_types: {m_buffer_dtype: torch_dtype}  # it asks this one for its itemsize
    codegen_args:
      H: 16
      DK: 128
      DV: 128
      res_dtype: float32
      accum_dtype: float32
      h_buffer_dtype: bfloat16
      m_buffer_dtype: bfloat16
      seqlen_dtype: int32
      mask_dtype: bool
      use_raw_h0: true
      state_v_first: false
