// Operators on an NVIDIA GPU. The text of operator_prelude.py comes before this.
extern "C" {
AOTITorchError aoti_torch_get_current_cuda_stream(int32_t index, void **stream);  // its header wants USE_CUDA
// The library's own copy of the CUDA runtime, under names that cannot clash with its header's.
int orchestrator_cuda_attribute(int *value, int attribute, int device) __asm__("cudaDeviceGetAttribute");
int orchestrator_cuda_device(int *device) __asm__("cudaGetDevice");
int orchestrator_cuda_map(void **on_device, void *on_host, unsigned flags) __asm__("cudaHostGetDevicePointer");
int orchestrator_cuda_error() __asm__("cudaGetLastError");
}

namespace {
struct Device : operators::Cpu {
  static constexpr const char *name = "cuda";
  static constexpr bool is_host = false;
  static int32_t type() { return SHIM(aoti_torch_device_type_cuda)(); }

  static std::string absence(int32_t index, const char *arch) {
    static int capabilities[128];
    const int known = __atomic_load_n(&capabilities[index & 127], __ATOMIC_RELAXED);
    int major = known / 10, minor = known % 10;
    if (!known) {
      int error = orchestrator_cuda_attribute(&major, 75, index);
      if (error || (error = orchestrator_cuda_attribute(&minor, 76, index))) {
        return orchestrator_cuda_error(), std::string("CUDA cannot be used: ") + orchestrator_cuda_failure(error);
      }
      __atomic_store_n(&capabilities[index & 127], major * 10 + minor, __ATOMIC_RELAXED);
    }
    for (const auto &each : orchestrator_runs) {
      const size_t length = std::strlen(each.arch);
      for (const char *at = arch; each.capability == major * 10 + minor && (at = std::strstr(at, each.arch)); ++at) {
        if (at[length] == ',' || !at[length]) return "";
      }
    }
    const std::string found = std::to_string(index) + " is sm_" + std::to_string(major * 10 + minor);
    return std::string("it is built for ") + arch + ", and cuda:" + found;
  }

  static bool can_map(void *on_host) {
    void *on_device = nullptr;
    return !on_host || !orchestrator_cuda_map(&on_device, on_host, 0) || (orchestrator_cuda_error(), false);
  }

  static bool is_current(int32_t index) {
    int current = -1;
    return !orchestrator_cuda_device(&current) && current == index;
  }

  static void *stream(int32_t index) {
    void *current = nullptr;
    operators::check(SHIM(aoti_torch_get_current_cuda_stream)(index, &current), "give the current CUDA stream");
    return current;
  }

  static const char *launch_error() {
    const int error = orchestrator_cuda_error();
    return error ? orchestrator_cuda_failure(error) : nullptr;
  }
};
}  // namespace
