// A stand-in for CUDA's runtime and driver. It runs nothing, and keeps what the last launch was given.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstring>
#include <string>

struct Kernel {
  const void *image;
  std::string name;
};
static std::string events;
static const int *sizes;  // The test says how large each parameter is, and ends the list with 0.

static void note(const std::string &name, const std::string &value) { events += "[\"" + name + "\", " + value + "],"; }
template <class T> static std::string listed(const T *items, size_t count) {
  std::string text;
  for (size_t at = 0; at < count; ++at) text += (at ? "," : "") + std::to_string(items[at]);
  return "[" + text + "]";
}

static CUresult encode(CUtensorMap *map, CUtensorMapDataType dtype, cuuint32_t rank, void *address, const cuuint64_t *shape,
                       const cuuint64_t *strides, const cuuint32_t *box, const cuuint32_t *, CUtensorMapInterleave,
                       CUtensorMapSwizzle swizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
  const size_t numbers[] = {size_t(address), size_t(swizzle), size_t(dtype), size_t(fill), size_t(map) % 64};
  note("map", "[" + listed(numbers, 5) + "," + listed(box, rank) + "," + listed(shape, rank) + "," + listed(strides, rank - 1) + "]");
  std::memset(map, 0, sizeof *map);
  std::memcpy(map, &address, sizeof address);
  return CUDA_SUCCESS;
}

extern "C" {
void expect(const int *given) { sizes = given, events = ""; }
const char *seen() { return events.c_str(); }

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image, cudaJitOption *, void **, unsigned,
                                cudaLibraryOption *, void **, unsigned) {
  return *library = (cudaLibrary_t)image, cudaSuccess;
}
cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name) {
  return *kernel = (cudaKernel_t) new Kernel{library, name}, cudaSuccess;
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function, void **arguments) {
  const Kernel &kernel = *static_cast<const Kernel *>(function);
  note("image", std::to_string(size_t(kernel.image)));
  note("name", '"' + kernel.name + '"');
  note("grid", listed(&config->gridDim.x, 3));
  note("block", listed(&config->blockDim.x, 3));
  note("shared", std::to_string(config->dynamicSmemBytes));
  note("stream", std::to_string(size_t(config->stream)));
  for (unsigned at = 0; at < config->numAttrs; ++at) {
    const cudaLaunchAttribute &each = config->attrs[at];
    if (each.id == cudaLaunchAttributeClusterDimension) note("cluster", listed(&each.val.clusterDim.x, 3));
    if (each.id == cudaLaunchAttributeProgrammaticStreamSerialization) note("overlaps", "true");
  }
  for (int at = 0; sizes[at]; ++at) note("parameter", listed(static_cast<unsigned char *>(arguments[at]), sizes[at]));
  return cudaSuccess;
}
cudaError_t cudaFuncSetAttribute(const void *, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) note("allowed", std::to_string(value));
  return cudaSuccess;
}
cudaError_t cudaMallocAsync(void **address, size_t bytes, cudaStream_t stream) {
  const size_t numbers[] = {bytes, size_t(stream)};
  return note("scratch", listed(numbers, 2)), *address = (void *)4096, cudaSuccess;
}
cudaError_t cudaFreeAsync(void *, cudaStream_t stream) { return note("freed", std::to_string(size_t(stream))), cudaSuccess; }
cudaError_t cudaGetDriverEntryPointByVersion(const char *, void **function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult *) {
  return *function = (void *)encode, cudaSuccess;
}
cudaError_t cudaGetDevice(int *device) { return *device = 0, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return *version = 13000, cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *) { return cudaSuccess; }
}
