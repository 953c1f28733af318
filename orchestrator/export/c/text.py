"""Users' values as C."""

from ...base.c_text import c_string

C_KEYWORDS = frozenset(
    "alignas alignof and asm auto bool break case catch char class compl const constexpr continue default delete do "
    "double else enum errno explicit export extern false float for friend goto if inline int linux long mutable "
    "namespace new noexcept not nullptr operator or private protected public register requires restrict return "
    "short signed sizeof static struct switch template this throw true try typedef typeid typename typeof union "
    "unix unsigned using virtual void volatile while xor I NULL and_eq bitand bitor char8_t char16_t char32_t "
    "co_await co_return co_yield complex concept const_cast consteval constinit decltype dynamic_cast not_eq or_eq "
    "reinterpret_cast static_assert static_cast thread_local wchar_t xor_eq".split()
)


def c_name(name: str) -> str:
    return name + "_" if name in C_KEYWORDS else name


def c_value(value: bool | int | float | str, c_type: str) -> str:
    if isinstance(value, str):
        return c_string(value)
    if c_type == "double":
        return repr(float(value))
    return "INT64_MIN" if value == -(2**63) else f"INT64_C({int(value)})"


def declare(c_type: str, name: str) -> str:
    return f"{c_type}{'' if c_type.endswith('*') else ' '}{name}"
