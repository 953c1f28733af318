// Answering TileLang's JIT on an NVIDIA GPU: see export/jit/support.hpp.
extern "C" {  // These are in the library's own copy of the CUDA runtime.
int cudaGetDevice(int *device);
int cudaSetDevice(int device);
}

namespace {
struct Device {
  static constexpr const char *name = "cuda";
  static constexpr DLDeviceType type = kDLCUDA;

  explicit Device(int32_t index) {
    if (cudaGetDevice(&before_) || before_ == index || cudaSetDevice(index)) before_ = -1;
  }
  ~Device() {
    if (before_ >= 0) cudaSetDevice(before_);
  }

 private:
  int before_ = -1;
};
}  // namespace
