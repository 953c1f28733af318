#pragma once

#include <ATen/core/Tensor.h>

namespace kernels::npu {

// Rotates the last XLLM_TL_ROPE_ROPE_DIM elements of each row of x, on the current NPU stream.
// x is [rows, XLLM_TL_ROPE_HEAD_DIM]; sin and cos are [rows, XLLM_TL_ROPE_ROPE_DIM]. All are contiguous float16
// on one NPU. Throws c10::Error otherwise.
void rope_in_place(const at::Tensor &x, const at::Tensor &sin, const at::Tensor &cos);

}  // namespace kernels::npu
