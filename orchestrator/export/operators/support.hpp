// What every operator does: choose a variant, check the arguments, allocate, and launch. Tables describe the kernels.
// It calls only the C functions of PyTorch's stable ABI. package_runtime.py makes the same choices for fake tensors.
#include <torch/csrc/inductor/aoti_torch/c/shim.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef ORCHESTRATOR_PACKAGE
#include <dlfcn.h>

// From the libtorch that Python has loaded. So a wheel depends on no library of torch's, and auditwheel accepts it;
// and one for a GPU can be built, imported and traced with a torch that has no CUDA.
#define SHIM(name) \
  [] { static const auto found = reinterpret_cast<decltype(&name)>(from_libtorch(#name)); return found; }()

static void *from_libtorch(const char *name) {
  static void *const library = dlopen("libtorch.so", RTLD_LAZY | RTLD_NOLOAD);
  if (void *function = dlsym(library ? library : RTLD_DEFAULT, name)) return function;
  throw std::runtime_error(std::string("this PyTorch has no ") + name);
}
#else
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#define SHIM(name) name
#endif

namespace {
namespace operators {

using std::string;
using std::to_string;

template <class T> struct Span {
  const T *items;
  int size;
  const T *begin() const { return items; }
  const T *end() const { return items + size; }
  const T &operator[](int at) const { return items[at]; }
};

// ---- The tables. See description.py, whose types have the same names.

enum class Op { number, slot, add, sub, mul, floordiv, mod, shl, shr, min, max, ceildiv };
struct Token {
  Op op;
  int64_t value;
};
struct Extent {
  Span<Token> tokens;  // in postfix order
  const char *text;
};

struct Dtype {
  const char *name;
  int32_t (*code)();
};
extern const Span<Dtype> dtypes;

struct Layout {
  Span<int> dtypes;  // any, if there are none
  int packed;
  bool has_shape;
  Span<Extent> shape, strides;
};
struct Lesson {
  int slot, parameter, axis;
  bool is_stride;
  int least;
};
struct Variant {
  const char *description;
  Span<int> ranks;
  Span<Layout> layouts;  // by parameter
  Span<Lesson> lessons;
  void (*entry)();
  const char *(*last_error)();
  const char *arch;  // in a library for several, those that it is built for
};

enum class Kind { tensor, integer, real, boolean, float16, bfloat16, stream, text, dtype };
struct Parameter {
  const char *name;
  Kind kind;
  int argument;  // its place among the operator's, or -1
  bool is_written;
  int result;
  int64_t lowest, highest;
};

enum class Mode { exact, at_least, at_most, clamp };
struct Axis {
  int parameter, axis;
};
struct Key {
  const char *name;
  Kind kind;
  Mode mode;
  int argument;     // if it is a keyword
  Span<Axis> axes;  // if the tensors show it
  Span<int64_t> integers;
  Span<double> reals;
  Span<const char *> texts;  // one of the three has its values, sorted
};

union Value {
  void *pointer;
  int64_t integer;
  double real;
};

struct Operator {
  const char *name, *kernel, *origin;
  Span<Parameter> parameters;
  Span<Key> keys;
  int exact_keys;          // which come first
  Span<Variant> variants;  // sorted by their ranks
  int32_t (*launch)(void (*entry)(), const Value *values);
};

// ---- A back end derives its `Device` from this.

struct Cpu {
  static constexpr const char *name = "cpu";
  static constexpr int alignment = 1;
  static constexpr bool is_host = true;
  static int32_t type() { return SHIM(aoti_torch_device_type_cpu)(); }
  static string absence(int32_t, const char *) { return ""; }  // why that device cannot run this `arch`
  static string wrong_format(AtenTensorHandle) { return ""; }
  static bool is_current(int32_t) { return false; }  // true spares a call the switch to that device
  static void *stream(int32_t) { return nullptr; }
  static const char *launch_error() { return nullptr; }
};

// ---- One call.

inline void check(AOTITorchError error, const char *what) {
  if (error) throw std::runtime_error(string("PyTorch could not ") + what);
}

inline const char *dtype_name(int32_t code) {
  for (const Dtype &each : dtypes) {
    if (each.code() == code) return each.name;
  }
  return "an unknown dtype";
}

inline string device_name(int32_t type, int32_t index) {
  if (type == SHIM(aoti_torch_device_type_cpu)()) return "cpu";
  if (type == SHIM(aoti_torch_device_type_cuda)()) return "cuda:" + to_string(index);
  return (type == SHIM(aoti_torch_device_type_privateuse1)() ? "npu:" : "another device:") + to_string(index);
}

inline int64_t floor_divide(int64_t a, int64_t b) { return b ? a / b - (a % b && (a < 0) != (b < 0)) : -1; }

template <class T> T unboxed(StableIValue boxed) {
  T value;
  std::memcpy(&value, &boxed, sizeof value);
  return value;
}

// Twice the place of the first value that is not below `wanted`, and one more if that is equal to it.
template <class T, class Less> int rank_among(Span<T> values, T wanted, Less less) {
  const T *found = std::lower_bound(values.begin(), values.end(), wanted, less);
  return 2 * int(found - values.begin()) + (found != values.end() && !less(wanted, *found));
}

struct View {
  AtenTensorHandle handle = nullptr;
  int64_t rank = 0;
  int32_t dtype = 0;
  int64_t *shape = nullptr, *strides = nullptr;
  bool is_empty() const { return std::count(shape, shape + rank, 0); }
};

// `Limits` has the most slots, keys and axes of any operator, so that a call takes nothing from the heap.
template <class Device, class Limits> class Call {
 public:
  // It owns the tensors and strings of the stack.
  Call(const Operator &op, const StableIValue *stack) : op_(op), stack_(stack) {
    for (int at = 0; at < op.parameters.size; ++at) {
      const Parameter &each = op.parameters[at];
      if (each.kind == Kind::tensor && each.argument >= 0) {
        views_[at].handle = unboxed<AtenTensorHandle>(stack[each.argument]);
      }
    }
  }
  Call(const Call &) = delete;

  ~Call() {
    for (const View &view : views_) {
      if (view.handle) SHIM(aoti_torch_delete_tensor_object)(view.handle);
    }
    for (const Key &key : op_.keys) {
      if (key.kind == Kind::text) SHIM(torch_delete_string)(unboxed<StringHandle>(stack_[key.argument]));
    }
    if (guard_) SHIM(aoti_torch_delete_device_guard)(guard_);
  }

  // Whether a variant fits. If not, `complaint()` says why.
  bool settle() {
    if (!read_tensors()) return false;
    read_keys();
    if (recording::folder() && op_.keys.size) record();
    return (variant_ = find()) && fits(*variant_);
  }

  [[gnu::cold]] string complaint() {
    const string who = string(Limits::space) + "." + op_.name;
    if (variant_ && *variant_->description) return who + " [" + variant_->description + "]: " + why_;
    if (!why_.empty()) return who + ": " + why_;
    string text = who + ": no variant fits" + request() + ". The nearest:";
    for (const Variant *each : nearest()) {
      const string keyword = wrong_keyword(*each);
      text += string("\n  [") + each->description + "]: " + (fits(*each) ? keyword : why_);
    }
    return text + "\nAdd one to " + op_.origin + ", or ask supports() first and fall back";
  }

  void run(StableIValue *results) {
    if (!Device::is_host && !Device::is_current(index_)) {
      check(SHIM(aoti_torch_create_device_guard)(index_, &guard_), "switch to the tensors' device");
    }
    bool has_work = false, writes = false;
    for (int at = 0; at < op_.parameters.size; ++at) {
      const Parameter &each = op_.parameters[at];
      if (each.kind == Kind::stream) values_[at].pointer = Device::stream(index_);
      if (each.kind != Kind::tensor) continue;
      if (each.argument < 0) allocate(at);
      writes |= each.is_written, has_work |= each.is_written && !views_[at].is_empty();
    }
    if (has_work || !writes) launch();  // a GPU refuses a launch of no blocks
    for (int at = 0; at < op_.parameters.size; ++at) {
      if (op_.parameters[at].result < 0) continue;
      results[op_.parameters[at].result] = reinterpret_cast<StableIValue>(views_[at].handle);
      views_[at].handle = nullptr;
    }
  }

 private:
  [[gnu::cold]] bool refuse(int at, const string &why) {
    why_ = string("'") + op_.parameters[at].name + "' " + why;
    return false;
  }

  bool read_tensors() {
    int first = -1;
    for (int at = 0; at < op_.parameters.size; ++at) {
      View &view = views_[at];
      if (!view.handle) continue;
      int32_t type = 0, index = 0, layout = 0;
      bool is_defined = false;
      SHIM(aoti_torch_is_defined)(view.handle, &is_defined);
      if (!is_defined) return refuse(at, "must be a tensor, but is None");
      SHIM(aoti_torch_get_device_type)(view.handle, &type), SHIM(aoti_torch_get_device_index)(view.handle, &index);
      if (type != Device::type()) {
        return refuse(at, "is on " + device_name(type, index) + ", but the kernel was built for " + Device::name);
      }
      if (first < 0) first = at, index_ = index;
      if (!Device::is_host && index != index_) {
        const string other = op_.parameters[first].name;
        return refuse(at, "is on " + device_name(type, index) + ", but '" + other + "' is on " + device_name(type, index_));
      }
      SHIM(aoti_torch_get_layout)(view.handle, &layout);
      if (layout != SHIM(aoti_torch_layout_strided)()) return refuse(at, "is not dense");
      if (const string format = Device::wrong_format(view.handle); !format.empty()) return refuse(at, format);
      if (SHIM(aoti_torch_get_dim)(view.handle, &view.rank) || SHIM(aoti_torch_get_dtype)(view.handle, &view.dtype) ||
          SHIM(aoti_torch_get_sizes)(view.handle, &view.shape) || SHIM(aoti_torch_get_strides)(view.handle, &view.strides) ||
          SHIM(aoti_torch_get_data_ptr)(view.handle, &values_[at].pointer)) {
        return refuse(at, "has no plain sizes, strides or memory");
      }
    }
    if (first < 0 && !Device::is_host) check(SHIM(aoti_torch_get_current_device_index)(&index_), "name the current device");
    return (why_ = Device::absence(index_, Limits::arch)).empty();
  }

  // ---- Choosing.

  Value shown(const Key &key, Axis place) const {
    const View &view = views_[place.parameter];
    Value value;
    if (key.kind == Kind::dtype) {
      value.pointer = const_cast<char *>(dtype_name(view.dtype));
    } else {
      const Layout &layout = op_.variants[0].layouts[place.parameter];
      const int64_t packed = place.axis + 1 == view.rank ? layout.packed : 1;
      value.integer = place.axis < view.rank ? view.shape[place.axis] * packed : -1;
    }
    return value;
  }

  Value given(const Key &key) const {
    const StableIValue boxed = stack_[key.argument];
    const char *text = "";
    Value value;
    switch (key.kind) {
      case Kind::boolean: value.integer = unboxed<bool>(boxed); return value;
      case Kind::dtype: text = dtype_name(unboxed<int32_t>(boxed)); break;
      case Kind::text: SHIM(torch_string_c_str)(unboxed<StringHandle>(boxed), &text); break;
      default: return unboxed<Value>(boxed);
    }
    value.pointer = const_cast<char *>(text);
    return value;
  }

  void read_keys() {
    for (int at = 0; at < op_.keys.size; ++at) {
      const Key &key = op_.keys[at];
      const Value value = wanted_[at] = key.argument < 0 ? shown(key, key.axes[0]) : given(key);
      const auto by_bytes = [](const char *a, const char *b) { return std::strcmp(a, b) < 0; };
      ranks_[at] = key.texts.size   ? rank_among(key.texts, static_cast<const char *>(value.pointer), by_bytes)
                   : key.reals.size ? (std::isnan(value.real) ? -1 : rank_among(key.reals, value.real, std::less<>()))
                                    : rank_among(key.integers, value.integer, std::less<>());
    }
  }

  // How far a variant's value is from the request, as the C lookup sees it. Negative if it cannot serve.
  int64_t distance(const Variant &variant, int at) const {
    const int64_t above = variant.ranks[at] - ranks_[at];
    const Mode mode = op_.keys[at].mode;
    if (ranks_[at] < 0 || (mode == Mode::exact && above)) return -1;
    return mode == Mode::at_most ? -above : above < 0 && mode == Mode::clamp ? INT32_MAX - above : above;
  }

  const Variant *find() const {
    const int exact = op_.exact_keys;
    const Variant *each = std::partition_point(op_.variants.begin(), op_.variants.end(), [&](const Variant &variant) {
      return std::lexicographical_compare(variant.ranks.items, variant.ranks.items + exact, ranks_, ranks_ + exact);
    });
    const Variant *best = nullptr;
    for (; each != op_.variants.end() && std::equal(ranks_, ranks_ + exact, each->ranks.items); ++each) {
      int64_t order = best ? 0 : -1;
      bool serves = true;
      for (int at = exact; at < op_.keys.size && serves; ++at) {
        serves = distance(*each, at) >= 0;
        if (!order) order = distance(*each, at) - distance(*best, at);
      }
      if (serves && order < 0) best = each;
    }
    return best;
  }

  // ---- Checking.

  int64_t value_of(const Token &token) const { return token.op == Op::number ? token.value : values_[token.value].integer; }

  // Nearly every extent is one number or one name.
  int64_t evaluate(const Extent &extent) const {
    return extent.tokens.size == 1 ? value_of(extent.tokens[0]) : compute(extent);
  }

  [[gnu::noinline]] int64_t compute(const Extent &extent) const {
    int64_t stack[Limits::depth], *top = stack;
    *top = 0;
    for (const Token &token : extent.tokens) {
      if (token.op == Op::number || token.op == Op::slot) {
        *top++ = value_of(token);
        continue;
      }
      const int64_t b = *--top;
      int64_t &a = top[-1];
      switch (token.op) {
        case Op::add: a += b; break;
        case Op::sub: a -= b; break;
        case Op::mul: a *= b; break;
        case Op::floordiv: a = floor_divide(a, b); break;
        case Op::mod: a -= b * floor_divide(a, b); break;
        case Op::shl: a *= int64_t(1) << (b & 63); break;
        case Op::shr: a >>= b & 63; break;
        case Op::min: a = std::min(a, b); break;
        case Op::max: a = std::max(a, b); break;
        default: a = floor_divide(a + b - 1, b);
      }
    }
    return *stack;
  }

  // Elements of less than a byte come packed along the last axis. Kernels count them, and torch counts bytes.
  static int64_t size_of(const View &view, const Layout &layout, int axis) {
    return view.shape[axis] * (axis + 1 == view.rank ? layout.packed : 1);
  }
  static int64_t stride_of(const View &view, const Layout &layout, int axis) {
    return view.strides[axis] * (axis + 1 == view.rank ? 1 : layout.packed);
  }

  void learn(const Variant &variant, bool from_allocated) {
    for (const Lesson &lesson : variant.lessons) {
      const View &view = views_[lesson.parameter];
      const Layout &layout = variant.layouts[lesson.parameter];
      if (is_known_[lesson.slot] || from_allocated != (op_.parameters[lesson.parameter].argument < 0)) continue;
      if (view.shape[lesson.axis] < lesson.least) continue;
      const Extent &extent = (lesson.is_stride ? layout.strides : layout.shape)[lesson.axis];
      const int64_t actual = (lesson.is_stride ? stride_of : size_of)(view, layout, lesson.axis);
      int64_t &value = values_[lesson.slot].integer;
      if (extent.tokens.size == 1) {
        value = actual, is_known_[lesson.slot] = true;
        continue;
      }
      value = 0;
      const int64_t offset = evaluate(extent);
      value = 1;
      const int64_t factor = evaluate(extent) - offset;
      value = std::max<int64_t>(floor_divide(actual - offset, factor), 0);
      is_known_[lesson.slot] = factor;
    }
  }

  bool fits(const Variant &variant) {
    if (variant.arch && !(why_ = Device::absence(index_, variant.arch)).empty()) return false;
    const int count = op_.parameters.size;
    std::fill(is_known_, is_known_ + Limits::slots, false);
    for (int at = 0; at < count; ++at) {
      const Parameter &each = op_.parameters[at];
      if (each.argument >= 0 && !(each.kind == Kind::tensor ? fits_type(at, variant.layouts[at]) : read_scalar(at))) {
        return false;
      }
    }
    learn(variant, false);
    for (int at = 0; at < count; ++at) {
      if (views_[at].handle && !fits_layout(at, variant.layouts[at])) return false;
    }
    for (int at = 0; at < count; ++at) {
      if (is_allocated(at) && !lay_out(at, variant.layouts[at])) return false;
    }
    learn(variant, true);
    for (int at = 0; at < count; ++at) {
      const Parameter &each = op_.parameters[at];
      if (is_allocated(at) && !fits_layout(at, variant.layouts[at])) return false;
      if (each.kind != Kind::integer) continue;
      if (!is_known_[at]) return refuse(at, "cannot be told from tensors that are empty");
      if (values_[at].integer < each.lowest || values_[at].integer > each.highest) {
        const string range = to_string(each.lowest) + " to " + to_string(each.highest);
        return refuse(at, "is " + to_string(values_[at].integer) + ", but the kernel takes " + range);
      }
    }
    return true;
  }

  bool is_allocated(int at) const { return op_.parameters[at].kind == Kind::tensor && op_.parameters[at].argument < 0; }

  bool read_scalar(int at) {
    const Kind kind = op_.parameters[at].kind;
    const StableIValue boxed = stack_[op_.parameters[at].argument];
    Value &value = values_[at] = unboxed<Value>(boxed);
    if (kind == Kind::boolean) value.integer = unboxed<bool>(boxed);
    if (kind == Kind::float16 && std::isfinite(value.real) && std::abs(value.real) >= 65520) {
      return refuse(at, "is too large for float16");
    }
    if (kind == Kind::float16) value.integer = c10::Half(float(value.real)).x;
    if (kind == Kind::bfloat16) value.integer = c10::BFloat16(float(value.real)).x;
    return is_known_[at] = true;
  }

  bool fits_type(int at, const Layout &layout) {
    const View &view = views_[at];
    const auto is_its = [&](int dtype) { return dtypes[dtype].code() == view.dtype; };
    if (layout.dtypes.size && std::none_of(layout.dtypes.begin(), layout.dtypes.end(), is_its)) {
      return refuse(at, string("has dtype ") + dtype_name(view.dtype) + ", but must have " + dtypes[layout.dtypes[0]].name);
    }
    if (layout.has_shape && view.rank != layout.shape.size) {
      return refuse(at, "has shape " + listed(view.shape, view.rank) + ", but must have " + listed(layout.shape, false));
    }
    if (view.is_empty()) return true;
    if (!values_[at].pointer) return refuse(at, "has no memory behind it");
    const size_t alignment = std::max<size_t>(SHIM(aoti_torch_dtype_element_size)(view.dtype), layout.has_shape * Device::alignment);
    if (reinterpret_cast<uintptr_t>(values_[at].pointer) & (alignment - 1)) {
      return refuse(at, "is not aligned to " + to_string(alignment) + " bytes, as a slice may not be; pass a copy");
    }
    return true;
  }

  bool fits_layout(int at, const Layout &layout) {
    const View &view = views_[at];
    for (int axis = 0; axis < layout.shape.size; ++axis) {
      if (size_of(view, layout, axis) != evaluate(layout.shape[axis])) {
        return refuse(at, "has shape " + listed(view.shape, view.rank) + ", but must have " + listed(layout.shape, true));
      }
    }
    if (view.is_empty()) return true;
    int64_t dense = 1;
    for (int axis = int(view.rank); axis--; dense *= size_of(view, layout, axis)) {
      if (view.shape[axis] == 1) continue;
      if (stride_of(view, layout, axis) != (layout.strides.size ? evaluate(layout.strides[axis]) : dense)) {
        const string must = layout.strides.size ? "have " + listed(layout.strides, true) : "be contiguous";
        return refuse(at, "has strides " + listed(view.strides, view.rank) + ", but must " + must);
      }
      if (!view.strides[axis] && op_.parameters[at].is_written) return refuse(at, "is expanded, and the kernel writes to it");
    }
    return true;
  }

  bool is_known(Span<Extent> extents) const {
    for (const Extent &extent : extents) {
      for (const Token &token : extent.tokens) {
        if (token.op == Op::slot && !is_known_[token.value]) return false;
      }
    }
    return true;
  }

  // The shape and strides that an output or a workspace will have.
  bool lay_out(int at, const Layout &layout) {
    if (!is_known(layout.shape)) return refuse(at, "has a size that cannot be told from tensors that are empty");
    View &view = views_[at];
    view.rank = layout.shape.size, view.dtype = dtypes[layout.dtypes[0]].code();
    view.shape = made_[at][0], view.strides = made_[at][1];
    const bool has_strides = layout.strides.size && is_known(layout.strides);
    int64_t dense = 1;
    for (int axis = int(view.rank); axis--; dense *= std::max<int64_t>(view.shape[axis], 1)) {
      const bool is_last = axis + 1 == view.rank;
      view.shape[axis] = evaluate(layout.shape[axis]);
      if (view.shape[axis] < 0) return refuse(at, "would have the shape " + listed(layout.shape, true));
      if (is_last) view.shape[axis] = (view.shape[axis] + layout.packed - 1) / layout.packed;
      view.strides[axis] = has_strides ? evaluate(layout.strides[axis]) / (is_last ? 1 : layout.packed) : dense;
    }
    return true;
  }

  // ---- Running.

  void allocate(int at) {
    View &view = views_[at];
    if (SHIM(aoti_torch_empty_strided)(view.rank, view.shape, view.strides, view.dtype, Device::type(), index_, &view.handle)) {
      refuse(at, "cannot be allocated with the shape " + listed(view.shape, view.rank) + "; is the device out of memory?");
      throw std::runtime_error(complaint());
    }
    check(SHIM(aoti_torch_get_data_ptr)(view.handle, &values_[at].pointer), "give the address of a new tensor");
  }

  void launch() {
    const int32_t status = op_.launch(variant_->entry, values_);
    const char *own = status && variant_->last_error ? variant_->last_error() : nullptr;
    // A hand-written entry may launch without looking at the outcome.
    const char *unnoticed = variant_->last_error && has_shapes() ? nullptr : Device::launch_error();
    if (!status && !unnoticed) return;
    why_ = status ? "it failed with status " + to_string(status) : "its launch failed";
    if (own || unnoticed) why_ += string(": ") + (own ? own : unnoticed);
    throw std::runtime_error(complaint());
  }

  bool has_shapes() const {
    return std::any_of(variant_->layouts.begin(), variant_->layouts.end(), [](auto &each) { return each.has_shape; });
  }

  // ---- Words, for errors and for `orchestrate record`.

  static string listed(const int64_t *numbers, int64_t count) {
    string text;
    for (int at = 0; at < count; ++at) text += (at ? ", " : "") + to_string(numbers[at]);
    return "[" + text + "]";
  }

  string listed(Span<Extent> extents, bool with_values) const {
    string text;
    for (const Extent &each : extents) {
      const bool shows_value = with_values && is_known({&each, 1}) && each.text != to_string(evaluate(each));
      text += (text.empty() ? "" : ", ") + string(each.text) + (shows_value ? " = " + to_string(evaluate(each)) : "");
    }
    return "[" + text + "]";
  }

  static string spelt(const Key &key, Value value) {
    char digits[32];
    if (key.texts.size) return static_cast<const char *>(value.pointer);
    if (key.reals.size) return snprintf(digits, sizeof digits, "%.15g", value.real), digits;
    return key.kind == Kind::boolean ? (value.integer ? "true" : "false") : to_string(value.integer);
  }

  // Whether the tensors agree on each parameter. Two that are equal in every variant cannot be told apart.
  bool is_clear() const {
    for (int at = 0; at < op_.keys.size; ++at) {
      const Key &key = op_.keys[at];
      for (Axis place : key.axes) {
        if (shown(key, place).integer != wanted_[at].integer) return false;
        if (views_[place.parameter].rank != op_.variants[0].layouts[place.parameter].shape.size && place.axis >= 0) {
          return false;
        }
      }
    }
    return true;
  }

  string request() const {
    string text;
    const bool shows_keys = is_clear();
    for (int at = 0; at < op_.parameters.size && !shows_keys; ++at) {
      const View &view = views_[at];
      if (!view.handle) continue;
      text += string(" ") + op_.parameters[at].name + "=" + dtype_name(view.dtype) + listed(view.shape, view.rank);
    }
    for (int at = 0; at < op_.keys.size; ++at) {
      const Key &key = op_.keys[at];
      if (shows_keys || key.argument >= 0) text += string(" ") + key.name + "=" + spelt(key, wanted_[at]);
    }
    return text;
  }

  string wrong_keyword(const Variant &variant) const {
    for (int at = 0; at < op_.keys.size; ++at) {
      if (distance(variant, at) < 0) return string("'") + op_.keys[at].name + "' is " + spelt(op_.keys[at], wanted_[at]);
    }
    return "";
  }

  std::vector<const Variant *> nearest() const {
    std::vector<std::pair<int64_t, const Variant *>> all;
    for (const Variant &each : op_.variants) {
      int64_t far = 0;
      for (int at = 0; at < op_.keys.size; ++at) {
        if (distance(each, at) < 0) far += (int64_t(1) << 32) + std::abs(each.ranks[at] - ranks_[at]);
      }
      all.emplace_back(far, &each);
    }
    std::sort(all.begin(), all.end());
    std::vector<const Variant *> first;
    for (size_t at = 0; at < all.size() && at < 3; ++at) first.push_back(all[at].second);
    return first;
  }

  [[gnu::noinline]] void record() const {
    recording::Row row(op_.kernel);
    if (!is_clear()) return row.add("x-unclear", request().c_str() + 1), row.count();
    for (int at = 0; at < op_.keys.size; ++at) {
      const Key &key = op_.keys[at];
      if (key.texts.size) row.add(key.name, static_cast<const char *>(wanted_[at].pointer));
      if (key.reals.size) row.add(key.name, wanted_[at].real);
      if (key.kind == Kind::integer) row.add(key.name, wanted_[at].integer);
      if (key.kind == Kind::boolean) row.add(key.name, wanted_[at].integer != 0);
    }
    row.count();
  }

  const Operator &op_;
  const StableIValue *stack_;
  const Variant *variant_ = nullptr;
  int32_t index_ = -1;
  DeviceGuardHandle guard_ = nullptr;
  string why_;
  View views_[Limits::slots];
  Value values_[Limits::slots] = {}, wanted_[Limits::keys] = {};  // the former: parameters, then other sizes
  bool is_known_[Limits::slots] = {};
  int ranks_[Limits::keys] = {};
  int64_t made_[Limits::slots][2][Limits::axes];
};

template <class Device, class Limits> void run(const Operator &op, StableIValue *stack) {
  StableIValue results[Limits::slots];
  int count = 0;
  {
    Call<Device, Limits> call(op, stack);
    if (!call.settle()) throw std::runtime_error(call.complaint());
    call.run(results);
  }
  for (const Parameter &each : op.parameters) count += each.result >= 0;
  std::copy(results, results + count, stack);
}

// The answer is a tensor's length, since torch.compile can branch on a shape and not on an operator's bool.
template <class Device, class Limits> void supports(const Operator &op, StableIValue *stack) {
  const int64_t length = Call<Device, Limits>(op, stack).settle(), stride = 1;
  AtenTensorHandle answer;
  check(SHIM(aoti_torch_empty_strided)(1, &length, &stride, SHIM(aoti_torch_dtype_uint8)(), Cpu::type(), 0, &answer), "make a tensor");
  stack[0] = reinterpret_cast<StableIValue>(answer);
}

struct Definition {
  const char *name, *schema;
  void (*function)(StableIValue *, uint64_t, uint64_t);
};

// For every device, so that a tensor on the wrong one gets our message. Returns what went wrong, if anything did.
inline const char *define(const char *space, Span<Definition> definitions) {
  TorchLibraryHandle schemas, functions;
  if (SHIM(aoti_torch_library_init_fragment)(space, "operators.cpp", 1, &schemas)) return space;
  if (SHIM(aoti_torch_library_init_impl)(space, "CompositeExplicitAutograd", "operators.cpp", 1, &functions)) return space;
  for (const Definition &each : definitions) {
    if (SHIM(aoti_torch_library_def)(schemas, each.schema)) return each.schema;
    if (SHIM(torch_library_impl)(functions, each.name, each.function, TORCH_ABI_VERSION)) return each.schema;
#ifndef ORCHESTRATOR_PACKAGE  // the stable ABI has no autograd; in a wheel, Python does this
    static auto *autograd = new torch::Library(torch::Library::IMPL, space, c10::DispatchKey::Autograd, "operators.cpp", 1);
    static auto *writes = new torch::Library(torch::Library::IMPL, space, c10::DispatchKey::ADInplaceOrView, "operators.cpp", 1);
    autograd->impl(each.name, torch::autograd::autogradNotImplementedFallback());
    writes->impl(each.name, torch::autograd::autogradNotImplementedInplaceOrViewFallback());
#endif
  }
  return nullptr;
}

}  // namespace operators
}  // namespace
