#include "npu_rope_wrapper.h"

#include <c10/core/DeviceGuard.h>
#include <torch_npu/csrc/core/npu/NPUFormat.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>

#include "acl/acl.h"
#include "tilelang_kernels.h"

namespace kernels::npu {
namespace {

uint8_t *checked_data(const char *name, const at::Tensor &tensor, const at::Tensor &x, int64_t width) {
  TORCH_CHECK(tensor.defined(), "rope_in_place: ", name, " is undefined");
  TORCH_CHECK(tensor.device().is_privateuseone(), "rope_in_place: ", name, " is on ", tensor.device(), ", not on an NPU");
  TORCH_CHECK(tensor.device() == x.device(), "rope_in_place: ", name, " is on ", tensor.device(), ", but x is on ",
              x.device());
  TORCH_CHECK(tensor.scalar_type() == at::kHalf, "rope_in_place: ", name, " is ", tensor.scalar_type(),
              ", but must be Half");
  TORCH_CHECK(tensor.dim() == 2 && tensor.size(0) == x.size(0) && tensor.size(1) == width, "rope_in_place: ", name,
              " has the shape ", tensor.sizes(), ", but must be [rows of x, ", width, "]");
  TORCH_CHECK(tensor.is_contiguous(), "rope_in_place: ", name, " is not contiguous");
  // A tensor in a blocked format such as FRACTAL_NZ also calls itself contiguous.
  const int64_t format = at_npu::native::get_npu_format(tensor);
  TORCH_CHECK(format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW, "rope_in_place: ", name, " has the NPU format ",
              format, ", but must be ND");
  return static_cast<uint8_t *>(tensor.data_ptr());
}

}  // namespace

void rope_in_place(const at::Tensor &x, const at::Tensor &sin, const at::Tensor &cos) {
  uint8_t *x_data = checked_data("x", x, x, XLLM_TL_ROPE_HEAD_DIM);
  uint8_t *sin_data = checked_data("sin", sin, x, XLLM_TL_ROPE_ROPE_DIM);
  uint8_t *cos_data = checked_data("cos", cos, x, XLLM_TL_ROPE_ROPE_DIM);
  if (x.size(0) == 0) return;
  const c10::DeviceGuard on_device(x.device());
  // stream() first drains torch_npu's task queue, so that the kernel runs after the operators before it.
  aclrtStream stream = c10_npu::getCurrentNPUStream(x.device().index()).stream();
  XLLM_TL_ROPE_ENTRY(x_data, sin_data, cos_data, x.size(0), stream);
}

}  // namespace kernels::npu
