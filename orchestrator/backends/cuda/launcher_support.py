"""The C++ that a CUDA launcher may need. A source gets only the pieces that it uses, and needs no header of ours."""

LAUNCH = """\
struct orchestrator_kernel {
  const void *function;
  const char *name;
  long long most_shared_bytes;  // dynamic; negative if only the launch knows
  bool overlaps, is_cooperative, is_clustered;
  bool is_prepared[64];  // for each device
  bool is_spread;        // If so, a cluster's blocks go to as many multiprocessors as they can.
};

#ifndef ORCHESTRATOR_EMBEDDED  // where the device code is compiled apart, a kernel's address has to be looked up
static cudaError_t orchestrator_resolve(const void *&) { return cudaSuccess; }
#endif

static int orchestrator_failed(const char *what, cudaError_t error) {
  int device = 0;
  cudaDeviceProp gpu;
  bool lacks_code = error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction;
  lacks_code = lacks_code && !cudaGetDevice(&device) && !cudaGetDeviceProperties(&gpu, device);
  cudaGetLastError();
  if (lacks_code) {
    return ORCHESTRATOR_FAIL("%s: there is no kernel image for this GPU, %s (sm_%d%d); it was built for %s", what,
                             gpu.name, gpu.major, gpu.minor, orchestrator_arch);
  }
  char message[256];
  return ORCHESTRATOR_FAIL("%s: %s - %s", what, cudaGetErrorName(error), orchestrator_cuda_explain(error, message));
}

static cudaError_t orchestrator_prepare(orchestrator_kernel &kernel, const void *function, bool again) {
  int device = 0, most = (int)kernel.most_shared_bytes;
  if (cudaError_t error = cudaGetDevice(&device)) return error;
  if (!again && device < 64 && __atomic_load_n(&kernel.is_prepared[device], __ATOMIC_ACQUIRE)) return cudaSuccess;
  if (most < 0) {
    cudaFuncAttributes own;
    if (cudaError_t error = cudaFuncGetAttributes(&own, function)) return error;
    const auto limit = cudaDevAttrMaxSharedMemoryPerBlockOptin;
    if (cudaError_t error = cudaDeviceGetAttribute(&most, limit, device)) return error;
    most -= (int)own.sharedSizeBytes;
  }
  cudaError_t error = cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
  if (!error && kernel.is_clustered) {
    error = cudaFuncSetAttribute(function, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  }
  if (!error && device < 64) __atomic_store_n(&kernel.is_prepared[device], true, __ATOMIC_RELEASE);
  return error;
}

// `sizes` has the grid, the block and the cluster, each as x, y and z, and then the bytes of dynamic shared memory.
static int orchestrator_launch(orchestrator_kernel &kernel, const long long (&sizes)[10], void **arguments,
                               const cudaAccessPolicyWindow *window, cudaStream_t stream) {
  for (int axis = 0; axis < 3; ++axis) {
    if (sizes[axis] < 1 || sizes[axis] > 2147483647) {
      return ORCHESTRATOR_FAIL("%s: a grid cannot be (%lld, %lld, %lld); is a size 0?", kernel.name,
                               sizes[0], sizes[1], sizes[2]);
    }
  }
  const void *function = kernel.function;
  if (cudaError_t error = orchestrator_resolve(function)) return orchestrator_failed(kernel.name, error);
  const bool opts_in = kernel.most_shared_bytes || kernel.is_clustered;
  cudaError_t error = opts_in ? orchestrator_prepare(kernel, function, false) : cudaSuccess;
  if (error) return orchestrator_failed(kernel.name, error);
  cudaLaunchAttribute attributes[5];
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3((unsigned)sizes[0], (unsigned)sizes[1], (unsigned)sizes[2]);
  config.blockDim = dim3((unsigned)sizes[3], (unsigned)sizes[4], (unsigned)sizes[5]);
  config.dynamicSmemBytes = (size_t)sizes[9];
  config.stream = stream;
  config.attrs = attributes;
  auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue & {
    attributes[config.numAttrs].id = id;
    return attributes[config.numAttrs++].val;
  };
  if (kernel.overlaps) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  }
  if (kernel.is_cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  if (kernel.is_clustered) {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {(unsigned)sizes[6], (unsigned)sizes[7], (unsigned)sizes[8]};
  }
  if (kernel.is_spread) {
    const auto policy = cudaLaunchAttributeClusterSchedulingPolicyPreference;
    add(policy).clusterSchedulingPolicyPreference = cudaClusterSchedulingPolicySpread;
  }
  if (window && window->num_bytes) add(cudaLaunchAttributeAccessPolicyWindow).accessPolicyWindow = *window;
  error = cudaLaunchKernelExC(&config, function, arguments);
  // The opt-in belongs to a context, and this may be the device's second one, or a new one after a reset.
  if (opts_in && (error == cudaErrorInvalidValue || error == cudaErrorInvalidClusterSize)) {
    cudaGetLastError();
    error = orchestrator_prepare(kernel, function, true);
    if (!error) error = cudaLaunchKernelExC(&config, function, arguments);
  }
  return error ? orchestrator_failed(kernel.name, error) : 0;
}
"""

HOST_MAPPED = """\
// Replaces the address of pinned host memory by the one that the current device has for it.
static int orchestrator_map(void *&address, const char *kernel, const char *tensor) {
  const cudaError_t error = address ? cudaHostGetDevicePointer(&address, address, 0) : cudaSuccess;
  if (error != cudaErrorInvalidValue) return error ? orchestrator_failed(kernel, error) : 0;
  cudaGetLastError();
  return ORCHESTRATOR_FAIL("%s: '%s' is host-mapped, so it must be pinned memory on the cpu", kernel, tensor);
}
"""

WORKSPACE = """\
// Allocated and freed in the stream's order, so each call has its own, and a graph can capture it.
struct orchestrator_workspace {
  cudaStream_t stream;
  void *address;
  int allocate(long long bytes, const char *what = "T.alloc_global") {
    cudaError_t error = cudaMallocAsync(&address, (size_t)(bytes > 0 ? bytes : 1), stream);
    return error ? orchestrator_failed(what, error) : 0;
  }
  ~orchestrator_workspace() {
    if (address) cudaFreeAsync(address, stream);
  }
};
"""

L2_WINDOW = """\
// The window goes with each launch. The cache's share for it belongs to the device, and a graph cannot capture that.
struct orchestrator_l2_hint {
  cudaAccessPolicyWindow window;
  bool has_changed_limit;
  size_t limit_before;
  int set(void *address, long long bytes, float hit_ratio, cudaStream_t stream) {
    int device = 0, most_kept = 0, widest = 0;
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaGetDevice(&device);
    if (!error) error = cudaDeviceGetAttribute(&most_kept, cudaDevAttrMaxPersistingL2CacheSize, device);
    if (!error) error = cudaDeviceGetAttribute(&widest, cudaDevAttrMaxAccessPolicyWindowSize, device);
    if (!error) error = cudaStreamIsCapturing(stream, &capture);
    bytes = bytes < most_kept ? bytes : most_kept;
    window = {address, (size_t)(bytes < widest ? bytes : widest), hit_ratio,
              cudaAccessPropertyPersisting, cudaAccessPropertyStreaming};
    if (!error && window.num_bytes && capture == cudaStreamCaptureStatusNone) {
      if (!has_changed_limit) error = cudaDeviceGetLimit(&limit_before, cudaLimitPersistingL2CacheSize);
      has_changed_limit = !error;
      if (!error) error = cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, window.num_bytes);
    }
    return error ? orchestrator_failed("T.annotate_l2_hit_ratio", error) : 0;
  }
  void reset() {
    if (has_changed_limit) {
      cudaCtxResetPersistingL2Cache();
      cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, limit_before);
    }
    window.num_bytes = 0;
    has_changed_limit = false;
  }
  ~orchestrator_l2_hint() { reset(); }
};
"""

TENSOR_MAP = """\
// Through the runtime, so that a program need not link the driver.
static void *orchestrator_driver_function(const char *name) {
  void *function = nullptr;
  cudaDriverEntryPointQueryResult found;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault, &found);
#else
  cudaGetDriverEntryPoint(name, &function, cudaEnableDefault, &found);
#endif
  return function;
}

template <class Encode, class... Arguments>
static int orchestrator_encode(Encode *encode, const char *name, Arguments... arguments) {
  if (!encode) return orchestrator_failed(name, cudaErrorInsufficientDriver);
  CUresult result = encode(arguments...);
  int device = 0;
  // A thread that has not used the GPU yet has no context.
  if (result == CUDA_ERROR_INVALID_CONTEXT && !cudaGetDevice(&device) && !cudaSetDevice(device)) {
    result = encode(arguments...);
  }
  if (result == CUDA_SUCCESS) return 0;
  return ORCHESTRATOR_FAIL("%s: CUDA error %d for a tensor map; is a size 0, "
                           "or an address or a stride no multiple of 16 bytes?", name, (int)result);
}
"""
