// A call of a whole family. This is the twin of request.py, and has the same messages.
#include <cstdio>
#include <tuple>
#include <vector>

namespace {
namespace contract {

// The value of a parameter that was compiled in. Those of one parameter have one tag, or are None.
struct Value {
  enum Tag { none, integer, boolean, real, text } tag;
  int64_t whole;
  double number;
  const char *words;

  bool operator<(const Value &other) const {
    if (tag == none || other.tag == none) return other.tag != none;
    return tag == text ? std::strcmp(words, other.words) < 0 : tag == real ? number < other.number : whole < other.whole;
  }
  bool is_nan() const { return tag == real && std::isnan(number); }

  string spelt() const {
    char digits[32];
    if (tag == real) return std::snprintf(digits, sizeof digits, "%.15g", number), digits;
    return tag == none ? "None" : tag == text ? words : tag == integer ? to_string(whole) : whole ? "true" : "false";
  }
};

inline bool serves(Mode mode, const Value &built, const Value &wanted) {
  if (built.tag == Value::none || wanted.tag == Value::none) return built.tag == wanted.tag;
  const bool is_below = built < wanted, is_above = wanted < built;
  if (wanted.is_nan()) return false;
  return mode == Mode::clamp || ((mode == Mode::at_most || !is_below) && (mode == Mode::at_least || !is_above));
}

struct Axis {
  int parameter, axis;
};
struct Reading {
  Size size;
  Span<Axis> axes;
};
struct Key {
  const char *name;
  Kind kind;
  Mode mode;
  bool chooses;
  Span<Reading> readings;
  bool is_declared;
  Span<Value> fallback;
};
struct Level {
  int key;
  Mode mode;
  Span<Value> values;
  Span<int32_t> children;
};
struct Tree {
  Span<Level> levels;
  int roots;
  Span<int32_t> leaves;
};
struct Variant {
  const char *description;
  int form;
  Span<Value> values;
  const char *arch;
};
struct Family {
  Span<Parameter> parameters;
  Span<Form> forms;
  Span<Key> keys;
  Tree tree;
  Span<Variant> variants;
  const char *origin;
};

// Its user fills in `slots`, and `wanted` for each key that `is_passed`.
template <class Limits> class Request : public Call<Limits> {
 public:
  using Call<Limits>::slots;
  using Call<Limits>::why;
  const Family &family;
  Value wanted[Limits::keys];
  bool is_passed[Limits::keys] = {};
  const Variant *variant = nullptr;

  Request(const Family &family, const char *device)
      : Call<Limits>(family.parameters, family.forms.items, device), family(family) {}

  // Returns false if it cannot be told what the call asks for. Otherwise it sets `variant`, if one serves.
  bool choose() {
    for (int at = 0; at < family.keys.size; ++at) {
      if (family.keys[at].chooses && !is_passed[at] && !fill_in(at)) return false;
    }
    const int32_t leaf = search_from(0, 0, family.tree.roots);
    if (leaf >= 0) variant = &family.variants[family.tree.leaves[leaf]], this->form = &family.forms[variant->form];
    return true;
  }

  bool settle() {
    if (!Call<Limits>::settle()) return false;
    for (int at = 0; at < family.keys.size; ++at) {
      const Key &key = family.keys[at];
      const Value &built = variant->values[at];
      if (!is_passed[at]) continue;
      if (!key.chooses && !serves(Mode::exact, built, wanted[at])) {
        why = string("'") + key.name + "' is " + wanted[at].spelt() + ", but this was built for " + built.spelt();
        return false;
      }
      for (int number = 0; key.is_declared && number < key.readings.size; ++number) {
        const Value shown = read(key, key.readings[number]);
        if (shown.tag == Value::none || serves(key.mode, built, shown)) continue;
        why = key.readings[number].size.text + (" is " + shown.spelt());
        why += string(", which a variant with ") + key.name + "=" + built.spelt() + " does not serve";
        return false;
      }
    }
    return true;
  }

  bool is_clear() const {
    for (int at = 0; at < family.keys.size; ++at) {
      const Key &key = family.keys[at];
      if (!key.chooses && is_passed[at]) {
        const Span<Variant> built = variant ? Span<Variant>{variant, 1} : family.variants;
        const auto has_it = [&](const Variant &each) { return serves(Mode::exact, each.values[at], wanted[at]); };
        if (std::none_of(built.begin(), built.end(), has_it)) return false;
      }
      for (int number = 0; key.chooses && !key.is_declared && number < key.readings.size; ++number) {
        const int tensor = key.readings[number].axes[0].parameter;
        if (!this->is_view(tensor)) continue;
        const Layout &layout = this->form->layouts[tensor];
        if (layout.has_shape && slots[tensor].view.rank != layout.shape.size) return false;
        if (!serves(Mode::exact, read(key, key.readings[number]), wanted[at])) return false;
      }
    }
    return true;
  }

  string text() const {
    string words;
    const bool clear = is_clear();
    for (int at = 0; at < family.parameters.size && !clear; ++at) {
      if (!this->is_view(at)) continue;
      const View &view = slots[at].view;
      words += string(" ") + family.parameters[at].name + "=" + view.dtype + listed(view.shape, view.rank);
    }
    for (int at = 0; at < family.keys.size; ++at) {
      const Key &key = family.keys[at];
      if (clear ? key.chooses : is_passed[at]) words += string(" ") + key.name + "=" + wanted[at].spelt();
    }
    return words.erase(0, 1);
  }

  [[gnu::cold]] string why_none() {
    string lines = "no variant fits " + text() + ". The nearest:";
    std::vector<std::tuple<int, double, const Variant *, int>> nearest;
    for (const Variant &each : family.variants) {
      int count = 0, first = 0;
      double distance = 0;
      for (int at = family.keys.size; at--;) {
        const Value &built = each.values[at];
        if (!family.keys[at].chooses || serves(family.keys[at].mode, built, wanted[at])) continue;
        ++count, first = at;
        if (built.tag == Value::integer && wanted[at].tag == built.tag) distance += std::abs(double(built.whole) - double(wanted[at].whole));
      }
      nearest.emplace_back(count, distance, &each, first);
    }
    std::sort(nearest.begin(), nearest.end());
    nearest.resize(std::min<size_t>(nearest.size(), 3));
    for (const auto &[count, distance, each, at] : nearest) {
      this->form = &family.forms[each->form];
      if (Call<Limits>::settle()) why = string("'") + family.keys[at].name + "' is " + wanted[at].spelt();
      lines += string("\n  [") + each->description + "]: " + why;
    }
    return lines + "\nAdd one to " + family.origin + ", or ask supports() first and fall back";
  }

 private:
  bool has_axis(Axis place) const {
    const int rank = slots[place.parameter].view.rank;
    return -rank <= place.axis && place.axis < rank;
  }

  bool fill_in(int at) {
    const Key &key = family.keys[at];
    for (const Reading &reading : key.readings) {
      if ((wanted[at] = read(key, reading)).tag != Value::none) return true;
    }
    for (const Reading &reading : key.readings) {
      for (const Axis place : reading.axes) {
        if (!this->is_view(place.parameter) || has_axis(place)) continue;
        const View &view = slots[place.parameter].view;
        const string low = "has shape " + listed(view.shape, view.rank) + ": its rank is too low to show '" + key.name + "'";
        return this->check_rank(place.parameter) && this->refuse(place.parameter, low);
      }
    }
    if (key.fallback.size) return wanted[at] = key.fallback[0], true;
    why = string("'") + key.name + "' must be given: it has no default, and no tensor shows it";
    return false;
  }

  Value read(const Key &key, const Reading &reading) const {
    if (key.kind == Kind::dtype) {
      const int tensor = reading.axes[0].parameter;
      return this->is_view(tensor) ? Value{Value::text, 0, 0, slots[tensor].view.dtype} : Value{};
    }
    const int64_t size = evaluate<Limits::depth>(reading.size, [&](int slot) {
      const Axis place = reading.axes[slot];
      const View &view = slots[place.parameter].view;
      if (!this->is_view(place.parameter) || !has_axis(place)) return unknown;
      return view.shape[place.axis < 0 ? place.axis + view.rank : place.axis];
    });
    return size == unknown ? Value{} : Value{Value::integer, size, 0, nullptr};
  }

  int32_t search_from(int depth, int32_t first, int32_t last) const {
    if (depth == family.tree.levels.size) return first;
    const Level &level = family.tree.levels[depth];
    const Value &value = wanted[level.key];
    if (value.is_nan()) return -1;
    const auto below = [&](int32_t from, int32_t to) { return search_from(depth + 1, from, to); };
    const Mode mode = value.tag == Value::none ? Mode::exact : level.mode;
    return search(mode, level.values.items, level.children.items, first, last, value, below);
  }
};

}  // namespace contract
}  // namespace
