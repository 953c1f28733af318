// What every operator does: hand PyTorch's arguments to the contract, allocate, and launch.
// It calls the C functions of PyTorch's stable ABI. package/tracing.py asks the contract the same for fake tensors.
#include <torch/csrc/inductor/aoti_torch/c/shim.h>
#include <torch/csrc/stable/c/shim.h>

#include <cstdlib>
#include <stdexcept>
#include <utility>

#ifdef ORCHESTRATOR_PACKAGE
#include <dlfcn.h>

// From the libtorch that the process has loaded. So a wheel depends on no library of torch's, and auditwheel accepts it;
// and one for a GPU can be built, imported and traced with a torch that has no CUDA.
#define SHIM(name) \
  [] { static const auto found = reinterpret_cast<decltype(&name)>(from_libtorch(#name)); return found; }()

static void *from_libtorch(const char *name, bool is_needed = true) {
  static void *const library = dlopen("libtorch.so", RTLD_LAZY | RTLD_NOLOAD);
  void *function = dlsym(library ? library : RTLD_DEFAULT, name);
  return function || !is_needed ? function : throw std::runtime_error(std::string("no PyTorch that has ") + name + " is loaded");
}
#else
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#define SHIM(name) name
#endif

namespace {
namespace operators {

using namespace contract;

// ---- The tables. See package/table.py, whose types have the same names.

struct Dtype {
  const char *name;
  int32_t (*code)();
};
extern const Span<Dtype> dtypes;

struct Argument {
  Kind kind;
  int slot, key;
  bool is_optional, none_is_left_out;
  Span<Value> fallback;
};
struct Entry {
  void (*function)();
  const char *(*last_error)();
  bool is_lowered;  // A hand-written one may launch without looking at the outcome.
};
struct Operator {
  const char *name, *kernel;
  Family family;
  bool is_recorded;
  Span<Argument> arguments;
  Span<Entry> entries;  // for each variant
  int32_t (*launch)(void (*entry)(), const Slot *slots);
};

// ---- A back end derives its `Device` from this.

struct Cpu {
  static constexpr const char *name = "cpu";
  static constexpr bool is_host = true;
  static int32_t type() { return SHIM(aoti_torch_device_type_cpu)(); }
  static string absence(int32_t, const char *) { return ""; }  // why that device cannot run this `arch`
  static string wrong_format(AtenTensorHandle) { return ""; }
  static bool can_map(void *) { return true; }       // whether the device can reach that memory of the host
  static bool is_current(int32_t) { return false; }  // true spares a call the switch to that device
  static void *stream(int32_t) { return nullptr; }
  static const char *launch_error() { return nullptr; }
};

// ---- One call.

inline void check(AOTITorchError error, const char *what) {
  if (error) throw std::runtime_error(string("PyTorch could not ") + what);
}

struct KnownDtype {
  const char *name = "an unknown dtype";
  int item_size = 1;
};
KnownDtype by_code[128];  // `define` fills it in.

inline const KnownDtype &dtype_of(int32_t code) { return by_code[code & 127]; }

inline int32_t code_of(const char *dtype) {
  return std::find_if(dtypes.begin(), dtypes.end(), [&](auto &each) { return is_same(each.name, dtype); })->code();
}

inline const char *device_name(int32_t type) {
  if (type == SHIM(aoti_torch_device_type_cpu)()) return "cpu";
  if (type == SHIM(aoti_torch_device_type_cuda)()) return "cuda";
  return type == SHIM(aoti_torch_device_type_privateuse1)() ? "npu" : "another device";
}

template <class T> T unboxed(StableIValue boxed) {
  T value;
  std::memcpy(&value, &boxed, sizeof value);
  return value;
}

#ifdef ORCHESTRATOR_PACKAGE
bool has_package = false;  // whether the Python package has registered the operators' autograd

// Without the package, PyTorch would only warn that a gradient is missing. The stable ABI cannot ask whether one is
// wanted, so this asks TensorImpl::requires_grad, whose address is the first word of a tensor.
inline bool would_lose_a_gradient(AtenTensorHandle tensor) {
  if (has_package || !SHIM(aoti_torch_grad_mode_is_enabled)()) return false;
  static const auto ask = reinterpret_cast<bool (*)(void *)>(from_libtorch("_ZNK3c1010TensorImpl13requires_gradEv", false));
  return !ask || ask(*reinterpret_cast<void **>(tensor));
}
#else
inline bool would_lose_a_gradient(AtenTensorHandle) { return false; }
#endif

template <class Device, class Limits> class Invocation {
 public:
  // It takes over the tensors, the strings and the optional values on the stack.
  Invocation(const Operator &op, const StableIValue *stack, uint64_t count) : op_(op), request_(op.family, Device::name) {
    for (int at = 0; at < int(count); ++at) {
      const Argument &each = op.arguments[at];
      if (!each.is_optional) {
        take(each, stack[at]);
      } else if (StableIValue *inner = unboxed<StableIValue *>(stack[at])) {
        take(each, *inner);
        delete inner;
      } else {
        take_none(each);
      }
    }
  }
  Invocation(const Invocation &) = delete;

  ~Invocation() {
    for (int at = 0; at < op_.family.parameters.size; ++at) {
      if (tensors_[at]) SHIM(aoti_torch_delete_tensor_object)(tensors_[at]);
    }
    for (int at = 0; at < op_.family.keys.size; ++at) {
      if (strings_[at]) SHIM(torch_delete_string)(strings_[at]);
    }
    if (guard_) SHIM(aoti_torch_delete_device_guard)(guard_);
  }

  // Returns whether a variant fits. If not, `complaint()` says why.
  bool settle() {
    for (int at = 0; at < op_.family.parameters.size; ++at) {
      if (tensors_[at] && !read_tensor(at)) return false;
    }
    if (!request_.choose() || !request_.check_devices()) return false;
    if (const View *first = request_.first_on_device()) {
      index_ = first->index;
    } else if (!Device::is_host) {
      check(SHIM(aoti_torch_get_current_device_index)(&index_), "name the current device");
    }
    const Variant *variant = request_.variant;
    if (recording::folder() && op_.is_recorded) record();
    if (!variant) return false;
    if (!Device::is_host && !(request_.why = Device::absence(index_, variant->arch ? variant->arch : Limits::arch)).empty()) {
      return false;
    }
    if (!request_.settle()) return false;
    for (int at = 0; at < op_.family.parameters.size; ++at) {
      if (!request_.form->layouts[at].is_host_mapped || Device::can_map(request_.slots[at].pointer)) continue;
      return request_.refuse(at, "is host-mapped, so it must be pinned on the cpu");
    }
    return true;
  }

  [[gnu::cold]] string complaint() {
    const Variant *variant = request_.variant;
    const string which = variant && *variant->description ? string(" [") + variant->description + "]" : "";
    return string(Limits::space) + "." + op_.name + which + ": " + (request_.why.empty() ? request_.why_none() : request_.why);
  }

  void run(StableIValue *results) {
    const Span<Parameter> parameters = op_.family.parameters;
    if (!Device::is_host && !Device::is_current(index_)) {
      check(SHIM(aoti_torch_create_device_guard)(index_, &guard_), "switch to the tensors' device");
    }
    for (int at = 0; at < parameters.size; ++at) {
      if (request_.is_view(at) && would_lose_a_gradient(tensors_[at])) {
        request_.refuse(at, "may need a gradient, and there is no backward pass; turn gradients off for the call");
        throw std::runtime_error(complaint());
      }
      if (parameters[at].kind == Kind::stream) request_.slots[at].pointer = Device::stream(index_);
      if (request_.is_made(at)) allocate(at);
    }
    if (request_.has_work()) launch();
    for (int at = 0; at < parameters.size; ++at) {
      if (parameters[at].result >= 0) results[parameters[at].result] = reinterpret_cast<StableIValue>(std::exchange(tensors_[at], nullptr));
    }
  }

 private:
  void take(const Argument &argument, StableIValue boxed) {
    Value value = {Value::integer, unboxed<int64_t>(boxed), unboxed<double>(boxed), nullptr};
    switch (argument.kind) {
      case Kind::tensor: tensors_[argument.slot] = unboxed<AtenTensorHandle>(boxed); return;
      case Kind::integer: break;
      case Kind::boolean: value.tag = Value::boolean, value.whole = unboxed<bool>(boxed); break;
      case Kind::dtype: value.tag = Value::text, value.words = dtype_of(unboxed<int32_t>(boxed)).name; break;
      case Kind::text:
        value.tag = Value::text;
        SHIM(torch_string_c_str)(strings_[argument.key] = unboxed<StringHandle>(boxed), &value.words);
        break;
      default: value.tag = Value::real;
    }
    pass(argument, value);
  }

  void take_none(const Argument &argument) {
    if (argument.kind == Kind::tensor) {
      request_.slots[argument.slot].state = Slot::none;
    } else if (!argument.none_is_left_out) {
      pass(argument, Value{});
    } else if (argument.fallback.size) {
      pass(argument, argument.fallback[0]);
    }
  }

  void pass(const Argument &argument, const Value &value) {
    if (argument.key >= 0) {
      request_.wanted[argument.key] = value, request_.is_passed[argument.key] = true;
      return;
    }
    Slot &slot = request_.slots[argument.slot];
    slot.state = Slot::given;
    value.tag == Value::real ? void(slot.real = value.number) : void(slot.integer = value.whole);
  }

  bool read_tensor(int at) {
    const AtenTensorHandle tensor = tensors_[at];
    Slot &slot = request_.slots[at];
    View &view = slot.view;
    int32_t type = 0, layout = 0, dtype = 0;
    int64_t rank = 0;
    bool is_defined = false;
    SHIM(aoti_torch_is_defined)(tensor, &is_defined);
    slot.state = is_defined ? Slot::given : Slot::none;
    if (!is_defined) return true;
    SHIM(aoti_torch_get_layout)(tensor, &layout);
    if (layout != SHIM(aoti_torch_layout_strided)()) return request_.refuse(at, "is not dense");
    SHIM(aoti_torch_get_device_type)(tensor, &type), SHIM(aoti_torch_get_device_index)(tensor, &view.index);
    view.device = type == Device::type() ? Device::name : device_name(type);
    if (!Device::is_host && type == Device::type()) {
      if (const string format = Device::wrong_format(tensor); !format.empty()) return request_.refuse(at, format);
    }
    if (SHIM(aoti_torch_get_dim)(tensor, &rank) || SHIM(aoti_torch_get_dtype)(tensor, &dtype) ||
        SHIM(aoti_torch_get_sizes)(tensor, &view.shape) || SHIM(aoti_torch_get_strides)(tensor, &view.strides) ||
        SHIM(aoti_torch_get_data_ptr)(tensor, &slot.pointer)) {
      return request_.refuse(at, "has no plain sizes, strides or memory");
    }
    view.rank = int(rank), view.dtype = dtype_of(dtype).name, view.item_size = dtype_of(dtype).item_size;
    return true;
  }

  void allocate(int at) {
    const View &view = request_.slots[at].view;
    if (SHIM(aoti_torch_empty_strided)(view.rank, view.shape, view.strides, code_of(view.dtype), Device::type(), index_, &tensors_[at])) {
      request_.refuse(at, "cannot be allocated with the shape " + listed(view.shape, view.rank) + "; is the device out of memory?");
      throw std::runtime_error(complaint());
    }
    check(SHIM(aoti_torch_get_data_ptr)(tensors_[at], &request_.slots[at].pointer), "give the address of a new tensor");
  }

  void launch() {
    const Entry &entry = op_.entries[int(request_.variant - op_.family.variants.items)];
    const int32_t status = op_.launch(entry.function, request_.slots);
    const char *own = status && entry.last_error ? entry.last_error() : nullptr;
    const char *unnoticed = entry.is_lowered ? nullptr : Device::launch_error();
    if (!status && !unnoticed) return;
    request_.why = status ? "it failed with status " + to_string(status) : "its launch failed";
    if (own || unnoticed) request_.why += string(": ") + (own ? own : unnoticed);
    throw std::runtime_error(complaint());
  }

  [[gnu::noinline]] void record() const {
    recording::Row row(op_.kernel);
    if (!request_.is_clear()) return row.add("x-unclear", request_.text().c_str()), row.count();
    for (int at = 0; at < op_.family.keys.size && op_.family.keys[at].chooses; ++at) {
      const char *name = op_.family.keys[at].name;
      const Value &value = request_.wanted[at];
      if (value.tag == Value::text || value.tag == Value::none) row.add(name, value.words);
      if (value.tag == Value::real) row.add(name, value.number);
      if (value.tag == Value::integer) row.add(name, value.whole);
      if (value.tag == Value::boolean) row.add(name, value.whole != 0);
    }
    row.count();
  }

  const Operator &op_;
  Request<Limits> request_;
  AtenTensorHandle tensors_[Limits::slots] = {};
  StringHandle strings_[Limits::keys] = {};
  int32_t index_ = -1;
  DeviceGuardHandle guard_ = nullptr;
};

template <class Device, class Limits> void run(const Operator &op, StableIValue *stack, uint64_t count) {
  Invocation<Device, Limits> call(op, stack, count);
  if (!call.settle()) throw std::runtime_error(call.complaint());
  call.run(stack);
}

// The answer is a tensor's length, since torch.compile can branch on a shape and not on an operator's bool.
template <class Device, class Limits> void supports(const Operator &op, StableIValue *stack, uint64_t count) {
  const int64_t length = Invocation<Device, Limits>(op, stack, count).settle(), stride = 1;
  AtenTensorHandle answer;
  check(SHIM(aoti_torch_empty_strided)(1, &length, &stride, SHIM(aoti_torch_dtype_uint8)(), Cpu::type(), 0, &answer), "make a tensor");
  stack[0] = reinterpret_cast<StableIValue>(answer);
}

struct Definition {
  const char *name, *schema;
  void (*function)(StableIValue *, uint64_t, uint64_t);
};

// The Python package names another while it loads the library, if a second target of the manifest needs its own.
inline const char *space_or(const char *usual) {
#ifdef ORCHESTRATOR_PACKAGE
  if (const char *other = std::getenv("ORCHESTRATOR_NAMESPACE")) return strdup(other);
#endif
  return usual;
}

// For every device, so that a tensor on the wrong one gets our message. Returns what went wrong, if anything did.
inline const char *define(const char *space, Span<Definition> definitions) {
  for (const Dtype &each : dtypes) by_code[each.code() & 127] = {each.name, int(SHIM(aoti_torch_dtype_element_size)(each.code()))};
  TorchLibraryHandle schemas, functions;
  if (SHIM(aoti_torch_library_init_fragment)(space, "operators.cpp", 1, &schemas)) return space;
  if (SHIM(aoti_torch_library_init_impl)(space, "CompositeExplicitAutograd", "operators.cpp", 1, &functions)) return space;
  for (const Definition &each : definitions) {
    if (SHIM(aoti_torch_library_def)(schemas, each.schema)) return each.schema;
    if (SHIM(torch_library_impl)(functions, each.name, each.function, TORCH_ABI_VERSION)) return each.schema;
#ifndef ORCHESTRATOR_PACKAGE  // The stable ABI has no autograd. In a wheel, Python does this.
    static auto *autograd = new torch::Library(torch::Library::IMPL, space, c10::DispatchKey::Autograd, "operators.cpp", 1);
    static auto *writes = new torch::Library(torch::Library::IMPL, space, c10::DispatchKey::ADInplaceOrView, "operators.cpp", 1);
    autograd->impl(each.name, torch::autograd::autogradNotImplementedFallback());
    writes->impl(each.name, torch::autograd::autogradNotImplementedInplaceOrViewFallback());
#endif
  }
  return nullptr;
}

// An exception must not leave a library's constructor. Whoever loads it by its path can learn of a failure only here.
[[maybe_unused]] inline const char *try_to(const char *(*define_all)()) {
  static string failure;
  try {
    const char *failed = define_all();
    if (!failed) return nullptr;
    failure = failed;
  } catch (const std::exception &error) {
    failure = error.what();
  }
  std::fprintf(stderr, "error: the operators cannot be defined: %s\n", failure.c_str());
  return failure.c_str();
}

}  // namespace operators
}  // namespace
