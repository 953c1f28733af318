// Evaluates size expressions. This is the twin of sizes.py, whose types have the same names.
#include <algorithm>
#include <cstdint>

namespace {
namespace contract {

template <class T> struct Span {
  const T *items;
  int size;
  const T *begin() const { return items; }
  const T *end() const { return items + size; }
  const T &operator[](int at) const { return items[at]; }
};

enum class Op {
  number, name, select, add, sub, mul, floordiv, floormod, truncdiv, truncmod, ceildiv, shift_left, shift_right,
  bitwise_and, bitwise_or, bitwise_xor, less, equal, min, max
};
struct Token {
  Op op;
  int64_t value;
};
struct Size {
  Span<Token> tokens;  // in postfix order
  const char *text;
};

constexpr int64_t unknown = INT64_MIN;  // It stands where Python has None.

inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b && (a < 0) != (b < 0)); }

inline int64_t apply(Op op, int64_t a, int64_t b) {
  int64_t result;
  if (a == unknown || b == unknown) return unknown;
  const bool can_shift = 0 <= b && b <= 62;
  switch (op) {
    case Op::add: return __builtin_add_overflow(a, b, &result) ? unknown : result;
    case Op::sub: return __builtin_sub_overflow(a, b, &result) ? unknown : result;
    case Op::mul: return __builtin_mul_overflow(a, b, &result) ? unknown : result;
    case Op::floordiv: return b ? floor_divide(a, b) : unknown;
    case Op::floormod: return b ? a % b + (a % b && (a < 0) != (b < 0) ? b : 0) : unknown;
    case Op::truncdiv: return b ? a / b : unknown;
    case Op::truncmod: return b ? a % b : unknown;
    case Op::ceildiv: return apply(Op::add, apply(Op::floordiv, a - 1, b), 1);
    case Op::shift_left: return can_shift ? apply(Op::mul, a, int64_t(1) << b) : unknown;
    case Op::shift_right: return can_shift ? a >> b : unknown;
    case Op::bitwise_and: return a & b;
    case Op::bitwise_or: return a | b;
    case Op::bitwise_xor: return a ^ b;
    case Op::less: return a < b;
    case Op::equal: return a == b;
    case Op::min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

// `depth` is at least the number of tokens, so that nothing is taken from the heap.
template <int depth, class ValueOf> int64_t evaluate(const Size &size, ValueOf value_of) {
  const Token &first = size.tokens[0];
  if (size.tokens.size == 1) return first.op == Op::number ? first.value : value_of(int(first.value));
  int64_t stack[depth] = {}, *top = stack;
  for (const Token &token : size.tokens) {
    if (token.op == Op::number || token.op == Op::name) {
      *top++ = token.op == Op::number ? token.value : value_of(int(token.value));
    } else if (token.op == Op::select) {
      top -= 2;
      top[-1] = top[-1] == unknown ? unknown : top[-1] ? top[0] : top[1];
    } else {
      --top;
      top[-1] = apply(token.op, top[-1], top[0]);
    }
  }
  return *stack;
}

}  // namespace contract
}  // namespace
