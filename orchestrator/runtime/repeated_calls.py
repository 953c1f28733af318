"""Spares a call the checks that an equal call has passed.

A shortcut is straight-line Python for one way of calling a kernel: these types, these keywords. It reads all that
the checks depend on into a key, and launches at once if that key is known. It decides nothing by itself.
"""

from collections.abc import Callable
from typing import Any

from .allocation import maker_of, returned
from .arguments import Bound, CallSignature
from .parameters import CallParameter, c_type
from .tensors import Memory, is_instance

_MOST_KEYS = 4096
_SOURCE = """
def key_of({values}):
    return ({key})

def shortcut(*arguments, stream=None, **named):
    if len(arguments) != {positional} or {other_keywords}:
        return otherwise(*arguments, stream=stream, **named)
    [{values}] = {given}
    if {other_types}:
        return otherwise(*arguments, stream=stream, **named)
    try:
        found = known.get(({key}))
        if found is not None:
            [_, index, {learnt}] = found
            {allocate}
            [{addresses}] = [{read_addresses}]
    except RuntimeError:  # a tensor without strides or memory
        found = None
    if found is None or {unusable} or ({address_bits}) & found[0]:
        return otherwise(*arguments, stream=stream, **named)
    {choose_stream}
    result = {launch}
    {finish}
"""


def _is_torch(value: Any) -> bool:
    return is_instance(value, "torch", "Tensor")


def can_shortcut(parameter: CallParameter | None, value: Any) -> bool:
    """A key shows neither a conjugate view nor a tensor's value, and a 16-bit float has to be encoded.

    The parameter is None for one that was compiled in.
    """
    if parameter is None or value is None:
        return value is None or isinstance(value, (int, float, str)) or is_instance(value, "torch", "dtype")
    if parameter.kind == "scalar":
        return type(value) in (int, float, bool) and not parameter.half
    if not isinstance(value, Memory) or value.view.dtype.startswith("complex"):
        return False
    return _is_torch(value.owner) or is_instance(value.owner, "numpy", "ndarray")


class Shortcut:
    """`helpers` are the other names in its source. A call that it does not know goes on to `otherwise`."""

    def __init__(
        self,
        signature: CallSignature,
        given: list[tuple[CallParameter | None, Any]],
        keywords: tuple[str, ...],
        made: dict[CallParameter, Memory],
        helpers: dict[str, object],
    ) -> None:
        tensors = [*given, *((parameter, memory.owner) for parameter, memory in made.items())]
        passed = [parameter for parameter, _ in tensors]
        self._inferred = [parameter for parameter in signature.full if parameter not in passed]
        self._alignment = max([1, *(each.alignment for each in signature.form.layouts)])
        self._known: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        scope: Any = helpers | {"known": self._known, "keywords": keywords}
        scope |= {f"type{place}": type(value) for place, (_, value) in enumerate(given)}
        # Only names of our own stand in the source, never a user's.
        values = [f"value{place}" for place in range(len(given))]
        pointers = {
            f"address{place}": f"value{place}." + ("data_ptr()" if _is_torch(value) else "ctypes.data")
            for place, (parameter, value) in enumerate(tensors)
            if parameter and parameter.kind == "pointer" and value is not None
        }
        sizes = [f"size{place}" for place in range(len(self._inferred))]
        in_c = {each: f"address{at}" if f"address{at}" in pointers else f"value{at}" for at, each in enumerate(passed)}
        # Converting here is quicker than `argtypes`, and lets the sizes be converted once.
        scope |= {f"to_c{place}": c_type(each.type).from_param for place, each in enumerate(signature.parameters)}
        converted = {
            each: f"to_c{place}({in_c.get(each, 'stream')})" for place, each in enumerate(signature.parameters)
        } | dict(zip(self._inferred, sizes, strict=True))
        ordered = "".join(f"{converted[each]}, " for each in signature.parameters)
        takes_stream = len(signature.full) < len(signature.parameters)
        places = range(len(given), len(tensors))  # of what the call leaves out
        outputs = [f"value{passed.index(each)}" for each in returned(made)]
        finish = "finish(result) if result else None" if helpers["zero_is_success"] else "finish(result)"
        giving = outputs[0] if len(outputs) == 1 else f"[{', '.join(outputs)}]" if outputs else "None"
        source = _SOURCE.format(
            values=", ".join(values),
            key="".join(f"{_key(signature, *pair, name)}, " for pair, name in zip(given, values, strict=True)),
            positional=len(given) - len(keywords),
            other_keywords=("tuple(named) != keywords" if keywords else "named")
            # A tensor for another stream has to be allocated on that one.
            + ("" if takes_stream and not made else " or stream is not None"),
            given="*arguments, *named.values()" if keywords else "arguments",
            other_types=" or ".join(f"type(value{place}) is not type{place}" for place in range(len(given))) or False,
            addresses=", ".join(pointers),
            read_addresses=", ".join(pointers.values()),
            unusable=" or ".join(f"not {address}" for address in pointers) or False,
            address_bits=" | ".join(pointers) or 0,
            learnt=", ".join([*sizes, *(f"make{place}" for place in places)]),
            allocate="; ".join(f"value{place} = make{place}()" for place in places),
            choose_stream="stream = current_stream(index) if stream is None else handle_of(stream)" * takes_stream,
            launch=f"entry({ordered})" if signature.is_on_host else f"run(entry, ({ordered}), index)",
            finish=f"{finish}; return {giving}" if made else f"return {finish}",
        )
        exec(source, scope)
        self.call: Callable[..., Any] = scope["shortcut"]
        self._key_of = scope["key_of"]

    def learn(self, values: list[Any], item_sizes: list[int], bound: Bound) -> None:
        """These values have passed every check."""
        if len(self._known) >= _MOST_KEYS:
            self._known.clear()
        misaligned = max([self._alignment, *item_sizes]) - 1
        sizes = [c_type(each.type).from_param(bound.values[each.name]) for each in self._inferred]
        self._known[self._key_of(*values)] = (misaligned, bound.index, *sizes, *map(maker_of, bound.made.values()))


def _key(signature: CallSignature, parameter: CallParameter | None, value: Any, name: str) -> str:
    if parameter is None or value is None:
        return name
    if _is_torch(value):
        # Asking for contiguity is quicker, but does not say what stride an axis of one element has.
        is_plain = not any(isinstance(stride, str) for stride in parameter.strides or ())
        strides = f"{name}.is_contiguous() or {name}.stride()" if is_plain else f"{name}.stride()"
        return (
            f"{name}.dtype, {name}.shape, {strides}, {name}.device, {name}.is_neg()"
            + f", format_of({name})" * signature.has_formats
        )
    if parameter.kind == "pointer":
        return f"{name}.dtype, {name}.shape, {name}.strides, {name}.flags.writeable"
    if isinstance(value, float):
        return "None"
    # Of a plain integer, it only matters whether it fits.
    return name if parameter.name in signature.size_names else f"{name} if {name} < 0 else {name}.bit_length()"
