"""Has the compiler say a function's types, as a few bytes in the object that it is making anyway.

Each type is three characters: how it is passed (`v` by value, `p` or `c` as a pointer to what is or is not mutable),
what it is or points to, and that thing's size. In the C++ here, `$` stands for a prefix that no macro of a user's has.
"""

import re
from collections.abc import Iterator

from ..base.errors import StepError
from ..base.files import digest_of
from ..model.elements import with_tensor_settled
from ..model.signature import Parameter, Signature
from .signature import NOT_IN_C

_MARK = "O@types:"
_KINDS = {
    "b": ["bool"],
    "c": ["char"],
    "i": ["signed char", "short", "int", "long", "long long"],
    "u": ["unsigned char", "unsigned short", "unsigned", "unsigned long", "unsigned long long"],
    "f": ["float", "double"],
    "l": ["long double"],
}
_SCALARS = [(kind, c_type) for kind, types in _KINDS.items() for c_type in types]
_NAMED = {"b": "bool", "c": "char", "l": "long double", "v": "void"}


def _characters(text: str) -> str:
    return ", ".join(f"'{character}'" for character in text)


# It compiles under C++98 too, with the compilers' extensions. An enum is `e` if it is unsigned and else `i`.
_CXX = """\
template <class $T, bool = __is_enum($T)> struct $kind { static const char $is = '?', $size = '0'; };
template <class $T> struct $kind<$T, true> {
  typedef $kind<__underlying_type($T)> $base;
  static const char $is = $base::$is == 'u' ? 'e' : $base::$is, $size = $base::$size;
};
#define $KIND($T, $letter, $bytes) \\
  template <> struct $kind<$T, false> { static const char $is = $letter, $size = '0' + $bytes; };
$KIND(void, 'v', 0) SCALARS $KIND(wchar_t, (wchar_t(-1) < wchar_t(1) ? 'i' : 'u'), sizeof(wchar_t))
#if __cplusplus >= 201103L
$KIND(char16_t, 'u', 2) $KIND(char32_t, 'u', 4)
#endif
template <class $T, bool = __is_class($T)> struct $type : $kind<$T> { static const char $how = 'v'; };
template <class $T> struct $type<$T, true> {
  static const char $how = 'v', $is = sizeof($T) == 2 && __is_trivially_copyable($T) ? 'h' : '?', $size = '0';
};
template <class $T> struct $type<$T *, false> : $kind<$T> { static const char $how = 'p'; };
template <class $T> struct $type<const $T *, false> : $kind<$T> { static const char $how = 'c'; };
template <class $T> struct $type<volatile $T *, false> : $type<$T *> {};
template <class $T> struct $type<const volatile $T *, false> : $type<const $T *> {};
template <class $T> struct $type<$T &, false> : $type<$T *> {};
template <class $T> struct $type<const $T, false> : $type<$T> {};
#if __cplusplus >= 201103L
template <class $T> struct $type<$T &&, false> : $type<$T *> {};
#endif
template <class... $T> struct $list {};
template <class $R, class... $A> $list<$R, $A...> $types_of($R (*)($A...));
template <class $R, class... $A> $list<$R, $A..., $list<> > $types_of($R (*)($A..., ...));
template <class $R, class $A> $A $argument($R (*)($A));
"""
_CXX_RECORD = """\
template <unsigned, class> struct $record;
template <unsigned $id, class... $T> struct $record<$id, $list<$T...> > { static const char $text[]; };
template <unsigned $id, class... $T> const char $record<$id, $list<$T...> >::$text[] = {
    MARK, DIGITS, $type<$T>::$how..., $type<$T>::$is..., $type<$T>::$size..., 0};
#ifdef __CUDA_ARCH__
#define $PROBE($id, $pointer)
#else
#define $PROBE($id, $pointer) static const char *const $probe __attribute__((used)) = \\
  $record<$id, __decltype($types_of $pointer)>::$text;
#endif
struct $failure {
  int $status;
  template <class $T> operator $T() const {
    return ($T)(long)($type<$T>::$how == 'v' && $type<$T>::$is > 'c' && $type<$T>::$is != 'f' ? $status : 0);
  }
};
"""
_C = """\
#define $IS($x, $T) __builtin_types_compatible_p(__typeof__($x), $T)
#define $OF($x, $T) ($IS($x, $T) || $IS($x, $T *) || $IS($x, const $T *) || $IS($x, volatile $T *))
#define $VALUE($x) __builtin_choose_expr($IS($x, void), 0, $x)
#define $HOW($x) (__builtin_classify_type($VALUE($x)) != 5 ? 'v' : CONSTANT ? 'c' : 'p')
#define $KIND($x) ($OF($x, void) ? 'v' : KINDS '?')
#define $SIZE($x) ('0' + (SIZES 0))
"""


def _prefixed(text: str) -> str:
    return text.replace("$", "orchestrator_")


def prelude(is_c: bool) -> str:
    if is_c:
        scalars = [(kind, "_Bool" if kind == "b" else c_type) for kind, c_type in _SCALARS]
        constant = " || ".join(f"$IS($x, const {c_type} *)" for c_type in ["void", *(each for _, each in scalars)])
        text = _C.replace("CONSTANT", constant)
        text = text.replace("KINDS", " ".join(f"$OF($x, {c_type}) ? '{kind}' :" for kind, c_type in scalars))
        return _prefixed(text.replace("SIZES", " ".join(f"$OF($x, {each}) ? sizeof({each}) :" for _, each in scalars)))
    text = _CXX.replace("SCALARS", " ".join(f"$KIND({each}, '{kind}', sizeof({each}))" for kind, each in _SCALARS))
    digits = ", ".join(f"'a' + ($id >> {shift} & 15)" for shift in range(24, -1, -4))
    record = _CXX_RECORD.replace("MARK", _characters(_MARK)).replace("DIGITS", digits)
    return _prefixed(text + record)


def record_name(symbol: str, number: int) -> str:
    """Returns the name of the record for one definition of a function. Several sources may be in one object."""
    return "".join(chr(ord("a") + int(digit, 16)) for digit in digest_of(f"{symbol} {number}")[:7])


def pointer_to(function: str, parameters: list[str] | None) -> str:
    """Returns an expression of the type of a function's address. `parameters`, as written, choose among overloads."""
    if parameters is None:
        return f"&{function}"
    arguments = ", ".join(f"orchestrator_argument((void (*)({each}))0)" for each in parameters)
    return f"static_cast<__decltype({function}({arguments})) (*)({', '.join(parameters)})>(&{function})"


def cxx_probe(name: str, pointer: str) -> str:
    """Returns a declaration for the start of the function's body."""
    return f"orchestrator_PROBE(0x{''.join(f'{ord(letter) - 97:x}' for letter in name)}u, ({pointer}))"


def c_probe(name: str, function: str, parameters: list[str]) -> str:
    """C cannot take a function's type apart, so this asks about each parameter, and whether those are all."""
    values = [f"{function}({', '.join(parameters)})", *parameters]
    whole = f"__typeof__({values[0]}) ({', '.join(f'__typeof__({each})' for each in parameters) or 'void'})"
    codes = ", ".join(f"${macro}({value})" for macro in ("HOW", "KIND", "SIZE") for value in values)
    return _prefixed(
        f"__extension__ static const char $probe[] __attribute__((used)) = "
        f"{{{_characters(_MARK + name)}, $IS({function}, {whole}) ? {codes.replace(', $', ' : 0, $', 1)}, 0}};"
    )


def records_in(content: bytes) -> dict[str, str]:
    found = re.findall(re.escape(_MARK).encode() + rb"([a-p]{7})([ -~]*)\0", content)
    return {name.decode(): codes.decode() for name, codes in found}


def settled(codes: str, guess: Signature, function: str) -> Signature:
    """Returns the compiler's types, with the source's names and spellings wherever those fit them."""
    count = len(codes) // 3
    if not count:
        raise StepError(f"cannot read the parameters of '{function}'; in C, write them out with no macro or #if")
    returned, *taken = (codes[place::count] for place in range(count))
    known = guess.parameters if len(guess.parameters) == len(taken) else []
    parameters = list(_parameters(taken, known or [Parameter(f"arg{n}", "") for n in range(len(taken))], function))
    if not (returns := _c_type(returned, guess.returns)):
        raise StepError(f"the return type of '{function}' {NOT_IN_C}")
    if not known and any(each.tensor for each in guess.parameters):
        raise StepError(
            f"cannot match the tensors to the parameters of '{function}'; write them out with no macro or #if"
        )
    return Signature(returns, parameters, guess.function)


def _parameters(codes: list[str], guesses: list[Parameter], function: str) -> Iterator[Parameter]:
    for code, guess in zip(codes, guesses, strict=True):
        if not (c_type := _c_type(code, guess.type)):
            written = f"is '{guess.declared}', which" if guess.declared else f"of '{function}'"
            raise StepError(f"the parameter '{guess.name}' {written} {NOT_IN_C}")
        is_stream = c_type == "void *" and (guess.kind == "stream" or (guess.name == "stream" and code[1] == "v"))
        kind = "stream" if is_stream else "pointer" if c_type.endswith("*") else "scalar"
        tensor = guess.tensor if kind == "pointer" else None
        yield with_tensor_settled(
            guess._replace(type=c_type, declared=guess.declared or c_type, kind=kind, tensor=tensor)
        )


def _c_type(code: str, guess: str) -> str:
    """Returns an empty text if C has no name for the type."""
    how, kind, size = code[0], code[1], ord(code[2]) - ord("0")
    base = _NAMED.get(kind) or {"f": "float" if size == 4 else "double", "?": "", "h": ""}.get(kind)
    base = f"{'u' * (kind != 'i')}int{8 * size}_t" if base is None else base
    # The source's word stands where the compiler cannot tell two types apart, or C's enums are signed.
    word = guess.removeprefix("const ").removesuffix(" *")
    if (word, kind, size) in (("size_t", "u", 8), ("int32_t", "e", 4), ("uint16_t", "h", 0)):
        base = word
    if how == "v":
        return base
    is_constant = how == "c" or (not base and guess == "const void *")
    return f"{'const ' * is_constant}{base or 'void'} *"
