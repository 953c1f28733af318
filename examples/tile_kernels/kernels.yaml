# Every kernel of tile-kernels 1.0.0, under the tilelang that it pins. `make tools` makes that environment.
version: 1
library: tile_kernels

targets:
  hopper:
    toolchain: cuda
    arch: sm_90a
    python: ${TILE_KERNELS_PYTHON:-../../.tools/pinned-tilelang/bin/python}

# Dataclasses of that package, by their fields.
x-configs:
  - &bfloat16 {torch_dtype: bfloat16, with_sf: false}
  - &per_token {sf_block: [1, 128]}
  - &per_channel {sf_block: [128, 1]}
  - &per_block {sf_block: [128, 128]}

kernels:
  engram_fused_weight:
    module: tile_kernels.engram.engram_fused_weight_kernel
    function: get_engram_fused_weight_kernel
    codegen_args: {hidden_size: 4096, hc_mult: 4}
  engram_gate_fwd:
    module: tile_kernels.engram.engram_gate_kernel
    function: get_engram_gate_fwd_kernel
    codegen_args:
      hidden_size: 4096
      eps: 1e-6
      scalar: 0.015625
      k_stride_s: 16384
      k_stride_h: 4096
      v_stride_s: 4096
      num_sms: 132
  engram_gate_bwd:
    module: tile_kernels.engram.engram_gate_kernel
    function: get_engram_gate_bwd_kernel
    codegen_args:
      hidden_size: 4096
      scalar: 0.015625
      k_stride_s: 16384
      k_stride_h: 4096
      v_stride_s: 4096
      num_persistent_blocks: 132
  engram_grad_w_reduce:
    module: tile_kernels.engram.engram_grad_w_reduce_kernel
    function: get_engram_grad_w_reduce_kernel
    codegen_args: {hidden_size: 4096, num_persistent_blocks: 132}
  engram_hash:
    module: tile_kernels.engram.engram_hash_kernel
    function: get_engram_hash_kernel
  expand_to_mhc_fwd:
    module: tile_kernels.mhc.expand_kernel
    function: expand_to_mhc_fwd_tl
    codegen_args: {hidden: 4096, mhc_mult: 4}
  expand_to_mhc_bwd:
    module: tile_kernels.mhc.expand_kernel
    function: expand_to_mhc_bwd_tl
    codegen_args: {hidden: 4096, mhc_mult: 4}
  mhc_head_compute_mix_fwd:
    module: tile_kernels.mhc.head_compute_mix_kernel
    function: _mhc_head_compute_mix_fwd
    codegen_args: {mhc_mult: 4, mhc_pre_eps: 1e-6, token_block_size: 32}
  mhc_head_compute_mix_bwd:
    module: tile_kernels.mhc.head_compute_mix_kernel
    function: _mhc_head_compute_mix_bwd
    codegen_args: {mhc_mult: 4, token_block_size: 32, num_sms: 132}
  mhc_multilayer_recompute:
    module: tile_kernels.mhc.multilayer_recompute_kernel
    function: _mhc_multilayer_recompute_kernel
    codegen_args: {mhc_mult: 4, hidden: 4096, num_layers: 2, num_post: 1}
  mhc_fn_normw_merge_fwd:
    module: tile_kernels.mhc.norm_fn_kernel
    function: _mhc_fn_normw_merge_fwd
    codegen_args: {m: 24, n: 16384}
  mhc_fn_normw_merge_bwd:
    module: tile_kernels.mhc.norm_fn_kernel
    function: _mhc_fn_normw_merge_bwd
    codegen_args: {m: 24, n: 16384}
  mhc_pre_norm_fn_fwd_mul:
    module: tile_kernels.mhc.norm_fn_kernel
    function: _mhc_pre_norm_fn_fwd_mul
    codegen_args: {mhc_mult3: 24, n_rms_group: 1, rms_group_size: 16384}
  mhc_pre_norm_fn_fwd_norm:
    module: tile_kernels.mhc.norm_fn_kernel
    function: _mhc_pre_norm_fn_fwd_norm
    codegen_args: {mhc_mult3: 24, n_rms_group: 1, rms_group_size: 16384, rms_eps: 1e-6, n_splits: 1}
  mhc_pre_norm_fn_bwd_norm:
    module: tile_kernels.mhc.norm_fn_kernel
    function: _mhc_pre_norm_fn_bwd_norm
    codegen_args: {mhc_mult3: 24, n_rms_group: 1, rms_group_size: 16384, rms_eps: 1e-6}
  mhc_pre_norm_fn_bwd_mul:
    module: tile_kernels.mhc.norm_fn_kernel
    function: _mhc_pre_norm_fn_bwd_mul
    codegen_args: {mhc_mult3: 24, n_rms_group: 1, rms_group_size: 16384}
  mhc_post_fwd:
    module: tile_kernels.mhc.post_kernel
    function: _mhc_post_fwd
    codegen_args: {mhc: 4, hidden: 4096}
  mhc_post_bwd:
    module: tile_kernels.mhc.post_kernel
    function: _mhc_post_bwd
    codegen_args: {mhc: 4, hidden: 4096}
  mhc_pre_apply_mix_fwd:
    module: tile_kernels.mhc.pre_apply_mix_kernel
    function: _mhc_pre_apply_mix_fwd
    codegen_args: {mhc_mult: 4, hidden: 4096}
  mhc_pre_apply_mix_bwd:
    module: tile_kernels.mhc.pre_apply_mix_kernel
    function: _mhc_pre_apply_mix_bwd
    codegen_args: {mhc_mult: 4, hidden: 4096}
  mhc_pre_big_fuse:
    module: tile_kernels.mhc.pre_big_fuse_kernel
    function: _mhc_pre_big_fuse
    codegen_args:
      hidden_size: 4096
      rms_eps: 1e-6
      mhc_pre_eps: 1e-6
      mhc_sinkhorn_eps: 1e-6
      mhc_post_mult_value: 2.0
      sinkhorn_repeat: 10
  mhc_pre_split_mixes_fwd:
    module: tile_kernels.mhc.pre_split_mixes_kernel
    function: _mhc_pre_split_mixes_fwd
    codegen_args: {mhc_mult: 4, mhc_post_mult_value: 2.0, mhc_pre_eps: 1e-6, token_block_size: 32}
  mhc_pre_split_mixes_bwd:
    module: tile_kernels.mhc.pre_split_mixes_kernel
    function: _mhc_pre_split_mixes_bwd
    codegen_args: {mhc_mult: 4, mhc_post_mult_value: 2.0, token_block_size: 32}
  mhc_sinkhorn_fwd:
    module: tile_kernels.mhc.sinkhorn_kernel
    function: _mhc_sinkhorn_fwd
    codegen_args: {hidden_size: 4, token_block_size: 1, repeat: 10, eps: 1e-6}
  mhc_sinkhorn_bwd:
    module: tile_kernels.mhc.sinkhorn_kernel
    function: _mhc_sinkhorn_bwd
    codegen_args: {hidden_size: 4, token_block_size: 32, repeat: 10, eps: 1e-6}
  aux_fi:
    module: tile_kernels.moe.aux_fi_kernel
    function: get_aux_fi_kernel
    codegen_args: {num_topk: 8, num_experts: 256, num_sms: 132}
  expand_to_fused:
    module: tile_kernels.moe.expand_to_fused_kernel
    function: get_expand_to_fused_kernel
    codegen_args:
      hidden: 4096
      num_topk: 8
      num_per_channels: 128
      use_tma_aligned_col_major_sf: false
      use_packed_ue8m0: false
      x_dtype: float8_e4m3fn
      sf_dtype: float32
  get_fused_mapping:
    module: tile_kernels.moe.get_fused_mapping_kernel
    function: get_get_fused_mapping_kernel
    codegen_args: {num_experts: 256, num_topk: 8, alignment: 128, num_sms: 132}
  group_count:
    module: tile_kernels.moe.group_count_kernel
    function: get_group_count_kernel
    codegen_args: {num_topk: 8, num_groups: 8, num_sms: 132}
  inplace_unique_group_indices:
    module: tile_kernels.moe.inplace_unique_group_indices_kernel
    function: get_inplace_unique_group_indices_kernel
    codegen_args: {num_topk: 8, num_groups_aligned: 64, num_sms: 132}
  mask_indices_by_tp:
    module: tile_kernels.moe.mask_indices_by_tp_kernel
    function: get_mask_indices_by_tp_kernel
    codegen_args: {num_topk: 8, dtype: int64}
  normalize_weight:
    module: tile_kernels.moe.normalize_weight_kernel
    function: get_normalize_weight_kernel
    codegen_args: {num_topk: 8}
  reduce_fused:
    module: tile_kernels.moe.reduce_fused_kernel
    function: get_reduce_fused_kernel
    codegen_args:
      hidden: 4096
      num_topk: 8
      in_dtype: bfloat16
      out_dtype: bfloat16
      with_sf: false
      with_weights: true
      with_x_sf: false
  top2_sum_gate:
    module: tile_kernels.moe.top2_sum_gate_kernel
    function: get_top2_sum_gate_kernel
    codegen_args:
      scoring_type: 0
      num_topk: 8
      num_topk_groups: 4
      num_groups: 8
      num_routed_experts: 256
      mask_exists: false
      fix_routing_mask_exists: false
      unmapped_topk_idx_exists: false
      to_physical_map_exists: false
  topk_gate:
    module: tile_kernels.moe.topk_gate_kernel
    function: get_topk_gate_kernel
    codegen_args: {num_experts: 256, num_topk: 8}
  topk_sum_and_topk_group_idx:
    module: tile_kernels.moe.topk_sum_and_topk_group_idx_kernel
    function: get_topk_sum_and_topk_group_idx_kernel
    codegen_args: {num_groups: 8, num_experts_per_group: 32, num_topk_groups: 4, num_topk_sum: 2}
  cast_back_e5m6:
    module: tile_kernels.quant.cast_back_e5m6_kernel
    function: get_cast_back_e5m6_kernel
    codegen_args: {hidden: 4096, in_config: {torch_dtype: uint32, sf_block: [1, 4096]}, out_dtype: bfloat16}
  cast_back:
    module: tile_kernels.quant.cast_back_kernel
    function: get_cast_back_kernel
    codegen_args: {hidden: 4096, in_config: *per_token}
  per_block_cast:
    module: tile_kernels.quant.per_block_cast_kernel
    function: get_per_block_cast_kernel
    codegen_args: {hidden: 4096, in_config: *bfloat16, out_config: *per_block}
  per_block_cast_lossless:
    module: tile_kernels.quant.per_block_cast_lossless_kernel
    function: get_per_block_cast_lossless_kernel
    codegen_args:
      hidden: 4096
      token_stride: 4096
      in_config: {torch_dtype: int8, sf_block: [1, 32]}
      out_config: *per_block
  per_channel_cast_and_transpose:
    module: tile_kernels.quant.per_channel_cast_and_transpose_kernel
    function: get_per_channel_cast_and_transpose_kernel
    codegen_args: {hidden: 4096, in_dtype: bfloat16, out_config: *per_channel}
  per_channel_cast_fused:
    module: tile_kernels.quant.per_channel_cast_fused_kernel
    function: get_per_channel_cast_fused_kernel
    codegen_args: {hidden: 4096, with_expand: false, in_config: *bfloat16, out_config: *per_channel}
  per_token_cast:
    module: tile_kernels.quant.per_token_cast_kernel
    function: get_per_token_cast_kernel
    codegen_args: {hidden: 4096, token_stride: 4096, in_config: *bfloat16, out_config: *per_token}
  per_token_cast_to_e5m6:
    module: tile_kernels.quant.per_token_cast_to_e5m6_kernel
    function: get_per_token_cast_to_e5m6_kernel
    codegen_args:
      hidden: 4096
      token_stride: 4096
      in_config: *bfloat16
      out_config: {torch_dtype: uint32, sf_block: [1, 4096], custom_clamp_min_value: 1e-4}
  swiglu_backward_and_per_token_cast:
    module: tile_kernels.quant.swiglu_backward_and_per_token_cast_kernel
    function: get_swiglu_backward_and_per_token_cast_kernel
    codegen_args: {hidden: 4096, out_config: *per_token, use_clamp: false}
  swiglu_forward_and_per_channel_cast_and_transpose:
    module: tile_kernels.quant.swiglu_forward_and_per_channel_cast_and_transpose_kernel
    function: get_swiglu_forward_and_per_channel_cast_and_transpose_kernel
    codegen_args:
      hidden: 4096
      without_transpose: false
      use_clamp: false
      in_dtype: bfloat16
      out_config: *per_channel
      swiglu_clamp_value: 0.0
  swiglu_forward_and_per_token_cast:
    module: tile_kernels.quant.swiglu_forward_and_per_token_cast_kernel
    function: get_swiglu_forward_and_per_token_cast_kernel
    codegen_args:
      hidden: 4096
      with_weight: false
      with_pos_to_expert: false
      use_clamp: false
      count_clamp: false
      in_dtype: bfloat16
      out_config: *per_token
      num_sms: 132
  batched_transpose:
    module: tile_kernels.transpose.batched_transpose_kernel
    function: get_batched_transpose_kernel
    codegen_args: {shape_x_mod_128: 0, shape_y_mod_128: 0, dtype: bfloat16}
