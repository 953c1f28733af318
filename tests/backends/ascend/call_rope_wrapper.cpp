// Calls the real wrapper with real libtorch. Host memory stands for the NPU's, and these functions for torch_npu's.
#include "npu_rope_wrapper.cpp"

#include <cstdio>
#include <vector>

C10_REGISTER_GUARD_IMPL(PrivateUse1, c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::PrivateUse1>);

static const c10::Device npu(c10::DeviceType::PrivateUse1, 0);
static const at::Tensor *blocked;

int64_t at_npu::native::get_npu_format(const at::Tensor &tensor) {
  return &tensor == blocked ? ACL_FORMAT_FRACTAL_NZ : ACL_FORMAT_ND;
}
aclrtStream c10_npu::NPUStream::stream() const { return nullptr; }
c10_npu::NPUStream c10_npu::getCurrentNPUStream(c10::DeviceIndex) {
  return NPUStream(NPUStream::UNCHECKED, c10::Stream(c10::Stream::DEFAULT, npu));
}

static at::Tensor row_of(std::vector<at::Half> &values) {
  c10::Storage storage({}, values.size() * sizeof(at::Half), c10::DataPtr(values.data(), npu));
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKey::PrivateUse1,
                                                         caffe2::TypeMeta::Make<at::Half>());
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous({1, static_cast<int64_t>(values.size())});
  return tensor;
}

int main() {
  std::vector<at::Half> values(576, 3), zeros(64, 0), twos(64, 2);
  const at::Tensor x = row_of(values), sin = row_of(zeros), cos = row_of(twos);
  for (const at::Tensor *each : std::vector<const at::Tensor *>{&x, &cos, nullptr}) {
    blocked = each;
    try {
      kernels::npu::rope_in_place(x, sin, cos);
      std::printf("%g %g\n", float(values.front()), float(values.back()));
    } catch (const c10::Error &error) {
      std::puts(error.msg().c_str());
    }
  }
}
