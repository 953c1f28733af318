// Operators on an Ascend NPU. torch_npu has no stable ABI, so these serve only the torch that they were built with.
#include <torch_npu/csrc/core/npu/NPUFormat.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>

namespace {
struct Device : operators::Cpu {
  static constexpr const char *name = "npu";
  static constexpr bool is_host = false;
  static int32_t type() { return SHIM(aoti_torch_device_type_privateuse1)(); }

  // A tensor in a blocked format such as FRACTAL_NZ also calls itself contiguous.
  static std::string wrong_format(AtenTensorHandle tensor) {
    const int64_t format = at_npu::native::get_npu_format(*reinterpret_cast<at::Tensor *>(tensor));
    for (int64_t plain : {ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND, ACL_FORMAT_NCDHW}) {
      if (format == plain) return "";
    }
    return "has the private NPU format " + std::to_string(format) + "; pass torch_npu.npu_format_cast(tensor, 2)";
  }

  // stream() first drains torch_npu's task queue, so that the kernel runs after the operators before it.
  static void *stream(int32_t index) { return c10_npu::getCurrentNPUStream(index).stream(); }
};
}  // namespace
