// What every kernel that answers the JIT does: hand its arguments to the contract, allocate, and launch.
// It is a function of TVM's FFI, as the JIT's own kernels are, so Python converts the arguments just as it does for those.
#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

namespace {
namespace served {

using namespace contract;

struct Kernel {
  const char *label;
  Span<Parameter> parameters;
  Form form;
  Span<int> given;  // These are the slots of the caller's arguments, in their order.
  int results;
  bool needs_a_tensor;  // If so, the caller adds one, which only says where the kernel runs.
  void (*entry)();
  const char *(*last_error)();
  int32_t (*launch)(void (*entry)(), const Slot *slots);
};

// A back end's `Device` has the same members.
struct Cpu {
  static constexpr const char *name = "cpu";
  static constexpr DLDeviceType type = kDLCPU;
  explicit Cpu(int32_t) {}  // The device is the current one for as long as this object lives.
};

struct Dtype {
  const char *name;
  DLDataType type;
};
const Dtype dtypes[] = {
    {"bfloat16", {kDLBfloat, 16, 1}}, {"float32", {kDLFloat, 32, 1}}, {"float16", {kDLFloat, 16, 1}},
    {"int32", {kDLInt, 32, 1}}, {"int64", {kDLInt, 64, 1}}, {"int16", {kDLInt, 16, 1}}, {"int8", {kDLInt, 8, 1}},
    {"uint8", {kDLUInt, 8, 1}}, {"uint16", {kDLUInt, 16, 1}}, {"uint32", {kDLUInt, 32, 1}}, {"uint64", {kDLUInt, 64, 1}},
    {"bool", {kDLBool, 8, 1}}, {"float64", {kDLFloat, 64, 1}}, {"float8_e4m3fn", {kDLFloat8_e4m3fn, 8, 1}},
    {"float8_e5m2", {kDLFloat8_e5m2, 8, 1}}, {"float8_e4m3fnuz", {kDLFloat8_e4m3fnuz, 8, 1}},
    {"float8_e5m2fnuz", {kDLFloat8_e5m2fnuz, 8, 1}}, {"float8_e8m0fnu", {kDLFloat8_e8m0fnu, 8, 1}},
    {"float4_e2m1fn_x2", {kDLFloat4_e2m1fn, 4, 2}}, {"complex64", {kDLComplex, 64, 1}}, {"complex128", {kDLComplex, 128, 1}},
};

inline const char *name_of(DLDataType type) {
  for (const Dtype &each : dtypes) {
    if (each.type.code == type.code && each.type.bits == type.bits && each.type.lanes == type.lanes) return each.name;
  }
  return "an unknown dtype";
}

// Rounds to the nearest, and to the even one of two that are as near.
inline uint16_t bfloat16_bits(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return value != value ? 0x7fc0 : uint16_t((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

inline const DLTensor *tensor_in(const TVMFFIAny &any) {
  if (any.type_index == kTVMFFIDLTensorPtr) return static_cast<const DLTensor *>(any.v_ptr);
  return any.type_index == kTVMFFITensor ? TVMFFITensorGetDLTensorPtr(any.v_obj) : nullptr;
}

template <class Device, class Limits> class Invocation {
 public:
  explicit Invocation(const Kernel &kernel) : kernel_(kernel), call_(kernel.parameters, &kernel.form, Device::name) {}
  Invocation(const Invocation &) = delete;

  ~Invocation() {
    for (int at = 0; at < kernel_.parameters.size; ++at) {
      if (made_[at]) TVMFFIObjectDecRef(made_[at]);
    }
  }

  // Returns 0, or else -1 with an error raised.
  int run(const TVMFFIAny *arguments, int count, TVMFFIAny *result) {
    const int expected = kernel_.given.size, given = count - kernel_.needs_a_tensor;
    if (given != expected) return fail("ValueError", "it takes " + to_string(expected) + " arguments, but got " + to_string(given));
    for (int at = count - 1; at >= 0; --at) {
      const DLTensor *tensor = tensor_in(arguments[at]);
      if (tensor && tensor->device.device_type == Device::type) index_ = tensor->device.device_id;
    }
    for (int at = 0; at < given; ++at) {
      if (!take(kernel_.given[at], arguments[at])) return fail("RuntimeError", call_.why);
    }
    if (!call_.settle()) return fail("RuntimeError", call_.why);
    [[maybe_unused]] const Device current(index_);
    for (int at = 0; at < kernel_.parameters.size; ++at) {
      if (kernel_.parameters[at].kind == Kind::stream) call_.slots[at].pointer = TVMFFIEnvGetStream(Device::type, index_);
      if (call_.is_made(at) && allocate(at)) return -1;
    }
    if (call_.has_work() && kernel_.launch(kernel_.entry, call_.slots)) return fail("RuntimeError", kernel_.last_error());
    return give_results(result);
  }

 private:
  [[gnu::cold]] int fail(const char *kind, const string &why) {
    TVMFFIErrorSetRaisedFromCStr(kind, (kernel_.label + (": " + why)).c_str());
    return -1;
  }

  bool take(int at, const TVMFFIAny &any) {
    Slot &slot = call_.slots[at];
    const Kind kind = kernel_.parameters[at].kind;
    const bool is_whole = any.type_index == kTVMFFIInt || any.type_index == kTVMFFIBool;
    slot.state = Slot::given;
    if (kind == Kind::integer || kind == Kind::boolean) return slot.integer = any.v_int64, is_whole || call_.refuse(at, "must be an int");
    if (kind != Kind::tensor) {
      slot.real = is_whole ? double(any.v_int64) : any.v_float64;
      return is_whole || any.type_index == kTVMFFIFloat || call_.refuse(at, "must be a number");
    }
    if (const DLTensor *tensor = tensor_in(any)) return take_tensor(at, *tensor);
    const bool is_address = !kernel_.form.layouts[at].has_shape && (is_whole || any.type_index == kTVMFFIOpaquePtr);
    if (is_address || (any.type_index == kTVMFFINone && !kernel_.form.layouts[at].has_shape)) {
      slot.pointer = is_address ? any.v_ptr : nullptr;
      slot.view = {"uint8", 1, 0, strides_[at], strides_[at], Device::name, index_};
      return true;
    }
    slot.state = Slot::none;
    return any.type_index == kTVMFFINone || call_.refuse(at, "must be a tensor");
  }

  bool take_tensor(int at, const DLTensor &tensor) {
    const DLDeviceType type = tensor.device.device_type;
    const char *device = type == Device::type ? Device::name : type == kDLCPU || type == kDLCUDAHost ? "cpu" : "another device";
    Slot &slot = call_.slots[at];
    slot.pointer = static_cast<char *>(tensor.data) + tensor.byte_offset;
    const int item_size = (tensor.dtype.bits * tensor.dtype.lanes + 7) / 8;
    slot.view = {name_of(tensor.dtype), item_size, tensor.ndim, tensor.shape, tensor.strides, device, tensor.device.device_id};
    if (!kernel_.form.layouts[at].has_shape) return slot.view.rank = 0, true;  // The JIT takes only its address.
    if (!tensor.strides && tensor.ndim > Limits::axes) return call_.refuse(at, "has too many axes");
    if (!tensor.strides) slot.view.strides = contiguous(at);
    return true;
  }

  int64_t *contiguous(int at) {
    const View &view = call_.slots[at].view;
    int64_t stride = 1;
    for (int axis = view.rank - 1; axis >= 0; stride *= view.shape[axis--]) strides_[at][axis] = stride;
    return strides_[at];
  }

  int allocate(int at) {
    const View &view = call_.slots[at].view;
    const int64_t *plain = contiguous(at);
    for (int axis = 0; axis < view.rank && !view.is_empty(); ++axis) {
      if (view.shape[axis] == 1 || view.strides[axis] == plain[axis]) continue;
      return call_.refuse(at, "is not contiguous, so it cannot be allocated"), fail("RuntimeError", call_.why);
    }
    const auto is_named = [&](const Dtype &each) { return is_same(each.name, view.dtype); };
    const DLDataType type = std::find_if(std::begin(dtypes), std::end(dtypes) - 1, is_named)->type;
    DLTensor wanted = {nullptr, {Device::type, index_}, view.rank, type, view.shape, strides_[at], 0};
    if (TVMFFIEnvTensorAlloc(&wanted, &made_[at])) return -1;
    call_.slots[at].pointer = TVMFFITensorGetDLTensorPtr(made_[at])->data;
    return 0;
  }

  int give_results(TVMFFIAny *result) {
    if (!kernel_.results) return 0;
    TVMFFIAny tensors[Limits::slots] = {};
    for (int at = 0; at < kernel_.parameters.size; ++at) {
      const int place = kernel_.parameters[at].result;
      if (place >= 0) tensors[place].type_index = kTVMFFITensor, tensors[place].v_ptr = made_[at];
    }
    if (kernel_.results == 1) return *result = tensors[0], TVMFFIObjectIncRef(result->v_ptr);
    static const TVMFFIObjectHandle make_array = [] {
      const TVMFFIByteArray name = {"ffi.Array", 9};
      TVMFFIObjectHandle found = nullptr;
      return TVMFFIFunctionGetGlobal(&name, &found), found;
    }();
    return TVMFFIFunctionCall(make_array, tensors, kernel_.results, result);
  }

  const Kernel &kernel_;
  Call<Limits> call_;
  int32_t index_ = 0;
  int64_t strides_[Limits::slots][Limits::axes];
  TVMFFIObjectHandle made_[Limits::slots] = {};
};

// Gives Python the kernel with the number in `arguments`, as a function.
template <class Device, class Limits> int function_for(const Kernel *kernels, const TVMFFIAny *arguments, TVMFFIAny *result) {
  const auto call = [](void *kernel, const TVMFFIAny *given, int32_t count, TVMFFIAny *made) {
    return Invocation<Device, Limits>(*static_cast<const Kernel *>(kernel)).run(given, count, made);
  };
  result->type_index = kTVMFFIFunction;
  return TVMFFIFunctionCreate(const_cast<Kernel *>(kernels + arguments[0].v_int64), call, nullptr, &result->v_ptr);
}

}  // namespace served
}  // namespace
