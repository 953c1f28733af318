// Checks a call's arguments against what one variant needs. This is the twin of checks.py, and has the same messages.
#include <cmath>
#include <cstring>
#include <string>

namespace {
namespace contract {

using std::string;
using std::to_string;

// The tables' texts are mostly the very same literals.
inline bool is_same(const char *a, const char *b) { return a == b || (*a == *b && !std::strcmp(a, b)); }

enum class Kind { tensor, integer, real, boolean, float16, bfloat16, stream, text, dtype };
struct Parameter {
  const char *name;
  Kind kind;
  const char *type;
  int64_t lowest, highest;
  int result;
};
struct Layout {
  Span<const char *> dtypes;
  int packed;
  bool has_shape;
  Span<Size> shape, strides;
  int alignment;
  bool is_written, is_optional, is_host_mapped;
};
struct SizeBinding {
  int slot, parameter, axis;
  bool is_stride;
  int least;
};
struct Form {
  Span<Layout> layouts;
  Span<SizeBinding> bindings;
  Span<const char *> names;
};

struct View {
  const char *dtype;
  int item_size, rank;
  int64_t *shape, *strides;
  const char *device;
  int32_t index;
  bool is_empty() const { return std::count(shape, shape + rank, 0); }
  string place() const { return is_same(device, "cpu") ? device : device + (":" + to_string(index)); }
};

// What a call has for one slot, and what the entry then gets for it.
struct Slot {
  enum { left_out, none, given } state = left_out;
  union {
    void *pointer;
    int64_t integer;
    double real;
  };
  View view;
};

inline string listed(const int64_t *numbers, int count) {
  string text;
  for (int at = 0; at < count; ++at) text += (at ? ", " : "") + to_string(numbers[at]);
  return "[" + text + "]";
}

inline string listed(Span<Size> sizes) {
  string text;
  for (const Size &each : sizes) text += (text.empty() ? "" : ", ") + string(each.text);
  return "[" + text + "]";
}

inline int64_t extent_of(const View &view, const Layout &layout, int axis) {
  return view.shape[axis] * (axis + 1 == view.rank ? layout.packed : 1);
}

inline int64_t stride_of(const View &view, const Layout &layout, int axis) {
  return view.strides[axis] * (axis + 1 == view.rank ? 1 : layout.packed);
}

// `Limits` has the most slots, axes and tokens of any form, so that a call which fits takes nothing from the heap.
// Each check returns whether the call passed it. If not, `why` is the reason.
template <class Limits> class Call {
 public:
  Slot slots[Limits::slots];
  const Span<Parameter> parameters;
  const Form *form;
  string why;

  Call(Span<Parameter> parameters, const Form *form, const char *device)
      : parameters(parameters), form(form), device_(device) {}

  bool is_view(int at) const { return parameters[at].kind == Kind::tensor && slots[at].state == Slot::given; }
  bool is_made(int at) const { return parameters[at].kind == Kind::tensor && slots[at].state == Slot::left_out; }

  // Fills in the numbers that the caller left out, and the views of the tensors to allocate.
  bool settle() {
    if (!check_devices()) return false;
    std::fill(numbers_, numbers_ + form->names.size, unknown);
    for (int at = 0; at < parameters.size; ++at) {
      if (is_view(at)) {
        if (!check_rank(at) || !check_memory(at)) return false;
      } else if (slots[at].state == Slot::given) {
        numbers_[at] = slots[at].integer, origins_[at] = -1;
        if (!check_number(at)) return false;
      } else if (slots[at].state == Slot::none) {
        if (!form->layouts[at].is_optional) return refuse(at, "must be a tensor, but is None");
        slots[at].pointer = nullptr;
      }
    }
    if (!bind_and_check(Slot::given)) return false;
    for (int at = 0; at < parameters.size; ++at) {
      if (is_made(at) && !lay_out(at)) return false;
    }
    if (!bind_and_check(Slot::left_out)) return false;
    for (int at = 0; at < parameters.size; ++at) {
      const Kind kind = parameters[at].kind;
      if (kind == Kind::tensor || kind == Kind::stream || slots[at].state == Slot::given) continue;
      if (numbers_[at] == unknown && !form->layouts[at].is_optional) {
        return refuse(at, "must be given, since the tensors do not show it");
      }
      slots[at].integer = numbers_[at] == unknown ? 0 : numbers_[at];
      if (!check_number(at)) return false;
    }
    return true;
  }

  const View *first_on_device() const {
    for (int at = 0; at < parameters.size; ++at) {
      if (is_view(at) && !form->layouts[at].is_host_mapped) return &slots[at].view;
    }
    return nullptr;
  }

  bool has_work() const {
    for (const bool by_writes : {true, false}) {
      bool is_decided = false;
      for (int at = 0; at < parameters.size; ++at) {
        const Layout &layout = form->layouts[at];
        if (!(is_view(at) || is_made(at)) || !(by_writes ? layout.is_written : layout.has_shape)) continue;
        if (!slots[at].view.is_empty() || (!layout.has_shape && is_same(device_, "cpu"))) return true;
        is_decided = true;
      }
      if (is_decided) return false;
    }
    return true;
  }

  bool check_devices() {
    int first = -1;
    for (int at = 0; at < parameters.size; ++at) {
      if (!is_view(at)) continue;
      const View &view = slots[at].view;
      if (form->layouts[at].is_host_mapped) {
        if (is_same(view.device, "cpu")) continue;
        return refuse(at, "is on " + view.place() + ", but is host-mapped, so it must be pinned on the cpu");
      } else if (!is_same(view.device, device_)) {
        return refuse(at, "is on " + view.place() + ", but the kernel was built for " + device_);
      } else if (first < 0) {
        first = at;
      } else if (view.index != slots[first].view.index) {
        const string other = string("'") + parameters[first].name + "' is on " + slots[first].view.place();
        return refuse(at, "is on " + view.place() + ", but " + other);
      }
    }
    return true;
  }

  bool check_rank(int at) {
    const View &view = slots[at].view;
    const Layout &layout = form->layouts[at];
    if (!layout.has_shape || view.rank == layout.shape.size) return true;
    return refuse(at, "has shape " + listed(view.shape, view.rank) + ", but must have " + listed(layout.shape) +
                          ": its rank is " + to_string(view.rank) + ", where the kernel takes " +
                          to_string(layout.shape.size) + " dimensions");
  }

  [[gnu::cold]] bool refuse(int at, const string &reason) {
    why = string("'") + parameters[at].name + "' " + reason;
    return false;
  }

 private:
  bool check_memory(int at) {
    const View &view = slots[at].view;
    const Layout &layout = form->layouts[at];
    const auto is_its = [&](const char *dtype) { return is_same(dtype, view.dtype); };
    if (layout.dtypes.size && std::none_of(layout.dtypes.begin(), layout.dtypes.end(), is_its)) {
      return refuse(at, string("has dtype ") + view.dtype + ", but must have " + layout.dtypes[0]);
    }
    if (view.is_empty()) return true;
    if (!slots[at].pointer) return refuse(at, "has no memory behind it");
    const int alignment = std::max(layout.alignment, std::min(view.item_size, 16));
    if (reinterpret_cast<uintptr_t>(slots[at].pointer) & (alignment - 1)) {
      return refuse(at, "is not aligned to " + to_string(alignment) + " bytes, as a slice may not be; pass a copy");
    }
    return true;
  }

  bool check_number(int at) {
    const Parameter &each = parameters[at];
    const Slot &slot = slots[at];
    if (each.kind == Kind::integer && (slot.integer < each.lowest || slot.integer > each.highest)) {
      return refuse(at, "is " + to_string(slot.integer) + ", which does not fit in " + each.type);
    }
    if (each.kind == Kind::float16 && std::isfinite(slot.real) && std::abs(slot.real) >= 65520) {
      return refuse(at, "is too large for float16");
    }
    return true;
  }

  int64_t value_of(const Size &size) const {
    return evaluate<Limits::depth>(size, [this](int slot) { return numbers_[slot]; });
  }

  // It goes over the tensors that the caller gave, or over those that it left out.
  bool bind_and_check(int state) {
    for (const SizeBinding &each : form->bindings) {
      const Slot &slot = slots[each.parameter];
      if (numbers_[each.slot] != unknown || slot.state != state || slot.view.shape[each.axis] < each.least) continue;
      const Layout &layout = form->layouts[each.parameter];
      const int64_t actual = (each.is_stride ? stride_of : extent_of)(slot.view, layout, each.axis);
      numbers_[each.slot] = solve((each.is_stride ? layout.strides : layout.shape)[each.axis], each.slot, actual);
      origins_[each.slot] = each.parameter;
    }
    for (int at = 0; at < parameters.size; ++at) {
      if (parameters[at].kind != Kind::tensor || slots[at].state != state) continue;
      if (!check_shape(at) || (!slots[at].view.is_empty() && !check_strides(at))) return false;
    }
    return true;
  }

  int64_t solve(const Size &size, int slot, int64_t actual) {
    if (size.tokens.size == 1) return actual;
    numbers_[slot] = 0;
    const int64_t at_zero = value_of(size);
    numbers_[slot] = 1;
    const int64_t step = apply(Op::sub, value_of(size), at_zero);
    return apply(Op::max, apply(Op::floordiv, apply(Op::sub, actual, at_zero), step), 0);
  }

  [[gnu::cold]] bool refuse_unknown(int at, const Size &size) {
    const string start = string("has the size ") + size.text + ", but ";
    for (const Token &token : size.tokens) {
      if (token.op != Op::name || numbers_[token.value] != unknown) continue;
      return refuse(at, start + "no argument shows " + form->names[int(token.value)]);
    }
    return refuse(at, start + "it has no value" + with_values({&size, 1}));
  }

  string with_values(Span<Size> sizes) const {
    string text;
    for (int slot = 0; slot < form->names.size; ++slot) {
      const auto is_it = [&](const Token &token) { return token.op == Op::name && token.value == slot; };
      const auto has_it = [&](const Size &size) { return std::any_of(size.tokens.begin(), size.tokens.end(), is_it); };
      if (numbers_[slot] == unknown || std::none_of(sizes.begin(), sizes.end(), has_it)) continue;
      const string origin = origins_[slot] < 0 ? "as given" : string("from '") + parameters[origins_[slot]].name + "'";
      text += (text.empty() ? " with " : ", ") + (form->names[slot] + (" = " + to_string(numbers_[slot])));
      text += " (" + origin + ")";
    }
    return text;
  }

  string described(Span<Size> sizes) const { return listed(sizes) + with_values(sizes); }

  static int64_t in_items(int64_t size, const Layout &layout, int axis) {
    return layout.packed > 1 && axis + 1 == layout.shape.size ? apply(Op::ceildiv, size, layout.packed) : size;
  }

  bool check_shape(int at) {
    const View &view = slots[at].view;
    const Layout &layout = form->layouts[at];
    for (int axis = 0; axis < layout.shape.size; ++axis) {
      const int64_t wanted = value_of(layout.shape[axis]);
      if (wanted == unknown) return refuse_unknown(at, layout.shape[axis]);
      if (view.shape[axis] != in_items(wanted, layout, axis)) {
        return refuse(at, "has shape " + listed(view.shape, view.rank) + ", but must have " + described(layout.shape));
      }
    }
    return true;
  }

  bool check_strides(int at) {
    const View &view = slots[at].view;
    const Layout &layout = form->layouts[at];
    int64_t dense = 1;
    for (int axis = view.rank; axis--; dense = apply(Op::mul, dense, extent_of(view, layout, axis))) {
      if (view.shape[axis] == 1) continue;
      if (stride_of(view, layout, axis) != (layout.strides.size ? value_of(layout.strides[axis]) : dense)) {
        const string must = layout.strides.size ? "have " + described(layout.strides) : "be contiguous";
        return refuse(at, "has strides " + listed(view.strides, view.rank) + ", but must " + must + "; pass a contiguous copy");
      }
      if (layout.is_written && !view.strides[axis]) return refuse(at, "is expanded, and the kernel writes to it");
    }
    return true;
  }

  bool lay_out(int at) {
    const Layout &layout = form->layouts[at];
    View &view = slots[at].view;
    view = {layout.dtypes[0], 0, layout.shape.size, made_[at][0], made_[at][1], device_, 0};
    bool has_strides = layout.strides.size;
    for (int axis = 0; axis < view.rank; ++axis) {
      if ((view.shape[axis] = value_of(layout.shape[axis])) == unknown) return refuse_unknown(at, layout.shape[axis]);
      has_strides = has_strides && (view.strides[axis] = value_of(layout.strides[axis])) != unknown;
    }
    int64_t dense = 1;
    for (int axis = view.rank; axis--; dense = apply(Op::mul, dense, std::max<int64_t>(view.shape[axis], 1))) {
      if (view.shape[axis] < 0) return refuse(at, "would have the shape " + described(layout.shape));
      view.shape[axis] = in_items(view.shape[axis], layout, axis);
      view.strides[axis] = has_strides ? view.strides[axis] / (axis + 1 == view.rank ? 1 : layout.packed) : dense;
    }
    return true;
  }

  const char *device_;
  int64_t numbers_[Limits::slots];
  int origins_[Limits::slots];  // the parameter that showed each number, or -1 if it was given
  int64_t made_[Limits::slots][2][Limits::axes];
};

}  // namespace contract
}  // namespace
