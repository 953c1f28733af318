"""The Python side of a package of operators: loading them, their fake implementations, and refusing gradients.

Each package has a copy of this file, so it imports only torch. support.hpp makes the same choices for real tensors;
here sizes may be symbols, and each comparison becomes a guard of the traced graph.
"""

import ctypes
import json
import operator
import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import torch

Table = dict[str, Any]  # see description.py
Holds = Callable[[Any], bool]
mark_changed = torch.autograd.graph.increment_version  # so that autograd notices if it had saved the old values
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "mod")},
    "shl": lambda a, b: a * 2**b,
    "shr": lambda a, b: a // 2**b,
    "min": torch.sym_min,
    "max": torch.sym_max,
    "ceildiv": lambda a, b: (a + b - 1) // b,
}


class Package:
    def __init__(self, namespace: str, device: str, alignment: int, oldest: tuple[int, int]) -> None:
        self.namespace, self.device, self.alignment = namespace, device, alignment
        if tuple(map(int, torch.__version__.split(".")[:2])) < oldest:
            raise ImportError(f"{namespace} needs torch {oldest[0]}.{oldest[1]} or later, not {torch.__version__}")
        try:
            self.binary = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "_operators.so"))
        except OSError as error:
            raise ImportError(f"{namespace} cannot be loaded: {error}") from None
        self.binary.orchestrator_define.restype = self.binary.orchestrator_operators.restype = ctypes.c_char_p
        self.binary.orchestrator_runs_on.restype = ctypes.c_bool
        if failure := self.binary.orchestrator_define():
            raise ImportError(f"PyTorch cannot define {namespace}::{failure.decode()}; is another copy loaded?")
        self.ops = getattr(torch.ops, namespace)
        self.library = torch.library.Library(namespace, "FRAGMENT")
        self.library.define("_no_gradient(Tensor result, SymInt[] shape, ScalarType dtype, str name) -> Tensor")
        self.library.impl("_no_gradient", self._refuse_gradient, "CompositeExplicitAutograd")
        self._fake("_no_gradient", lambda result, shape, dtype, name: result.new_empty(shape, dtype=dtype))

    @cached_property
    def tables(self) -> dict[str, Table]:
        return dict(json.loads(self.binary.orchestrator_operators()))

    def register(self, name: str, written: Sequence[int]) -> tuple[Any, Any, Any]:
        """Returns the operator, the quickest way to call it with plain tensors, and the one behind `supports`."""
        public, run, ask = (getattr(self.ops, start + name).default for start in ("", "_run_", "_supports_"))
        self._fake(name, partial(self._trace, name))
        # The twin does not refuse gradients, so no graph may hold it: whatever traces a call gets the operator.
        for key in ("Tracer", "PythonTLSSnapshot", "Meta"):
            self.library.impl(f"_run_{name}", partial(_by_name, public), key)
        self._fake(f"_supports_{name}", partial(self._trace_supports, name))
        if written or not public._schema.returns:
            self.library.impl(name, partial(self._without_gradients, name, public), "Autograd")
            self.library.impl(name, partial(_marking, public, written), "ADInplaceOrView")
        else:
            backward = partial(self._backward, name)
            torch.library.register_autograd(public, backward, setup_context=_remember, lib=self.library)
        boxed = getattr(torch._C, "_dispatch_call_boxed", None)  # private, and a tenth quicker
        return public, partial(boxed, run._handle) if boxed and hasattr(run, "_handle") else run, ask

    def _fake(self, name: str, function: Callable[..., Any]) -> None:
        torch.library.register_fake(f"{self.namespace}::{name}", function, lib=self.library)

    def _refuse_gradient(self, result: Any, shape: Any, dtype: Any, name: str) -> None:
        raise RuntimeError(
            f"{self.namespace}.{name} has no backward pass; call it under torch.no_grad(), detach its arguments, "
            "or call it from a torch.autograd.Function that has one"
        )

    def _backward(self, name: str, context: Any, *gradients: Any) -> tuple[Any, ...]:
        """It raises when it runs and not when it is traced, so that a forward pass alone can be compiled."""
        refuse = self.ops._no_gradient.default
        return tuple(each and refuse(gradients[0], *each, name) for each in context.wanted)

    def _without_gradients(self, name: str, op: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if torch.is_grad_enabled() and any(getattr(each, "requires_grad", False) for each in arguments):
            self._refuse_gradient(None, None, None, name)
        with torch._C._AutoDispatchBelowAutograd():
            return op(*arguments, **keywords)

    def _trace(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        # What depends on data is checked when the graph runs.
        call = _Call(self, self.tables[name], arguments, keywords, _shapes().guard_or_true)
        try:
            results = call.settle()
        except _Unfit as why:
            raise RuntimeError(f"{self.namespace}.{name}: {why}") from None
        tensors = [
            torch.empty_strided(shape, strides, dtype=dtype, device=call.device) for shape, strides, dtype in results
        ]
        return tensors[0] if len(tensors) == 1 else tuple(tensors) or None

    def _trace_supports(self, name: str, /, *arguments: Any) -> Any:
        call = _Call(self, self.tables[name], arguments, {}, _shapes().guard_or_false)
        try:
            call.settle()
            index = call.device.index or 0
            fits = call.device.type == self.device and self.binary.orchestrator_runs_on(index, call.arch.encode())
        except _Unfit:
            fits = False
        return torch.empty(int(fits), dtype=torch.uint8, device="cpu")


def _shapes() -> Any:
    from torch.fx.experimental import symbolic_shapes  # with sympy, which takes a second

    return symbolic_shapes


def _remember(ctx: Any, inputs: Sequence[Any], output: Any, keyword_only_inputs: Any = None) -> None:
    ctx.wanted = [(list(x.shape), x.dtype) if getattr(x, "requires_grad", False) else None for x in inputs]


def _by_name(op: Any, /, *arguments: Any) -> Any:
    declared = op._schema.arguments
    keywords = {each.name: value for each, value in zip(declared, arguments, strict=True) if each.kwarg_only}
    return op(*arguments[: len(declared) - len(keywords)], **keywords)


def _marking(op: Any, written: Sequence[int], /, *arguments: Any, **keywords: Any) -> Any:
    mark_changed([arguments[at] for at in written])
    with torch._C._AutoDispatchBelowADInplaceOrView():
        return op(*arguments, **keywords)


def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


class _Unfit(Exception):
    pass


class _Call:
    def __init__(self, package: Package, table: Table, arguments: Sequence[Any], keywords: Table, holds: Holds) -> None:
        self.package, self.table, self.holds = package, table, holds
        self.arguments, self.keywords, self.parameters = arguments, keywords, table["parameters"]
        given = {at: arguments[each["argument"]] for at, each in enumerate(self.parameters) if each["argument"] >= 0}
        self.tensors = {at: each for at, each in given.items() if self.parameters[at]["kind"] == "tensor"}
        self.scalars = {at: each for at, each in given.items() if at not in self.tensors}
        self.sizes: dict[int, Any] = {}
        self.arch = ""  # of the variant that fits, in a library for several
        devices = (each.device for each in self.tensors.values() if each is not None)
        self.device: Any = next(devices, None) or torch.device(package.device)

    def settle(self) -> list[tuple[list[Any], list[Any], Any]]:
        """The shape, strides and dtype of each result."""
        for at, tensor in self.tensors.items():
            if tensor is None or tensor.layout != torch.strided:
                raise self._unfit(at, "is not a dense tensor")
            if tensor.device.type not in (self.package.device, "meta") or tensor.device != self.device:
                wanted = self.device if tensor.device.type == self.package.device else self.package.device
                raise self._unfit(at, f"is on {tensor.device}, but must be on {wanted}")
        variants, wanted = self.table["variants"], [self._wanted(key) for key in self.table["keys"]]
        if found := self._find(variants, wanted, 0):
            self.arch = found["arch"]
            return self._fit(found)
        self._record(wanted)
        asked = " ".join(f"{key['name']}={value}" for key, value in zip(self.table["keys"], wanted, strict=True))
        nearest = sorted(
            variants, key=lambda each: sum(part not in each["description"].split() for part in asked.split())
        )
        lines = "".join(f"\n  [{each['description']}]: {self._why_not(each)}" for each in nearest[:3])
        raise _Unfit(f"no variant fits {asked}. The nearest:{lines}\nAdd one to {self.table['origin']}")

    def _unfit(self, at: int, why: str) -> _Unfit:
        return _Unfit(f"'{self.parameters[at]['name']}' {why}")

    def _why_not(self, variant: Table) -> str:
        try:
            self._fit(variant)
        except _Unfit as why:
            return str(why)
        return "a keyword differs"

    def _shown(self, at: int, axis: int) -> Any:
        tensor = self.tensors[at]
        return _dtype_name(tensor.dtype) if axis < 0 else tensor.shape[axis] if axis < tensor.ndim else -1

    def _wanted(self, key: Table) -> Any:
        if key["axes"]:
            return self._shown(*key["axes"][0])
        is_in_order = key["argument"] < len(self.arguments)
        value = self.arguments[key["argument"]] if is_in_order else self.keywords.get(key["spelling"], key["values"][0])
        return _dtype_name(value) if key["kind"] == "dtype" else value

    def _find(self, variants: list[Table], wanted: list[Any], level: int) -> Table | None:
        """As the C lookup: if the later keys find nothing at the nearest value, the next nearest is tried."""
        if level == len(wanted):
            return variants[0]
        key, asked = self.table["keys"][level], wanted[level]
        ranks, mode = sorted({each["ranks"][level] for each in variants}), key["mode"]
        tries: list[tuple[int, Any]] = [(rank, operator.eq) for rank in ranks if mode == "exact"]
        tries += [(rank, operator.ge) for rank in ranks if mode in ("at_least", "clamp")]
        tries += [(rank, operator.le) for rank in reversed(ranks) if mode in ("at_most", "clamp")]
        for rank, serves in tries:
            # Never a guess: the choice decides the results' shapes.
            if serves(key["values"][rank // 2], asked) and (
                found := self._find([each for each in variants if each["ranks"][level] == rank], wanted, level + 1)
            ):
                return found
        return None

    def _record(self, wanted: list[Any]) -> None:
        """A call that misses while it is traced never reaches the C++, which records the others."""
        if os.environ.get("ORCHESTRATOR_RECORD") and self.device.type == self.package.device:
            pairs = list(zip(self.table["keys"], wanted, strict=True))
            row = {key["name"]: int(value) if isinstance(value, torch.SymInt) else value for key, value in pairs}
            layouts = self.table["variants"][0]["layouts"]
            for key, value in pairs:
                for at, axis in key["axes"]:
                    if self._shown(at, axis) != value or (
                        axis >= 0 and self.tensors[at].ndim != len(layouts[at]["shape"])
                    ):
                        shown = ((self.parameters[at]["name"], each) for at, each in self.tensors.items())
                        row = {"x-unclear": " ".join(f"{n}={_dtype_name(x.dtype)}{list(x.shape)}" for n, x in shown)}
            text = json.dumps({"kernel": self.table["kernel"], "row": row}, default=float)
            self.package.binary.orchestrator_record(text.encode())

    def _evaluate(self, extent: Table) -> Any:
        stack: list[Any] = []
        for token in extent["tokens"]:
            if token["op"] in _OPERATIONS:
                stack[-2:] = [_OPERATIONS[token["op"]](*stack[-2:])]
            else:
                stack.append(token["value"] if token["op"] == "number" else self.sizes[token["value"]])
        return stack[0]

    def _is_known(self, extents: list[Table]) -> bool:
        return all(
            token["op"] != "slot" or token["value"] in self.sizes for each in extents for token in each["tokens"]
        )

    def _fit(self, variant: Table) -> list[tuple[list[Any], list[Any], Any]]:
        layouts, self.sizes = variant["layouts"], dict(self.scalars)
        for at, tensor in self.tensors.items():
            self._check_type(at, tensor, layouts[at])
        given = {at: (list(each.shape), list(each.stride())) for at, each in self.tensors.items()}
        self._check_layouts(variant, given)
        places = [at for at, each in enumerate(self.parameters) if each["kind"] == "tensor" and at not in given]
        made = {at: self._lay_out(at, layouts[at]) for at in places}
        self._check_layouts(variant, made)
        for at, each in enumerate(self.parameters):
            value = self.sizes.get(at)
            # A symbol is left to the run, since torch.export refuses a guard on its range.
            if each["kind"] == "integer" and isinstance(value, int) and not each["lowest"] <= value <= each["highest"]:
                raise self._unfit(at, f"is {value}, but the kernel takes {each['lowest']} to {each['highest']}")
        returned = sorted((self.parameters[at]["result"], at) for at in made if self.parameters[at]["result"] >= 0)
        return [(*made[at], getattr(torch, layouts[at]["dtypes"][0])) for _, at in returned]

    def _check_type(self, at: int, tensor: Any, layout: Table) -> None:
        if layout["dtypes"] and _dtype_name(tensor.dtype) not in layout["dtypes"]:
            raise self._unfit(at, f"has dtype {_dtype_name(tensor.dtype)}, but must have {layout['dtypes'][0]}")
        if layout["has_shape"] and tensor.ndim != len(layout["shape"]):
            raise self._unfit(at, f"has shape {list(tensor.shape)}, but must have {_listed(layout['shape'])}")
        alignment = self.package.alignment if layout["has_shape"] else 1
        if alignment > 1 and not self.holds(tensor.storage_offset() * tensor.element_size() % alignment == 0):
            raise self._unfit(at, f"is not aligned to {alignment} bytes, as a slice may not be; pass a copy")

    def _check_layouts(self, variant: Table, tensors: dict[int, tuple[list[Any], list[Any]]]) -> None:
        is_sure, layouts = _shapes().guard_or_false, variant["layouts"]
        counted = {at: _in_elements(*each, layouts[at]["packed"]) for at, each in tensors.items()}
        for lesson in variant["lessons"]:
            slot, at, axis, is_stride = (lesson[field] for field in ("slot", "parameter", "axis", "is_stride"))
            if slot not in self.sizes and at in tensors and not is_sure(tensors[at][0][axis] < lesson["least"]):
                self._solve(slot, layouts[at]["strides" if is_stride else "shape"][axis], counted[at][is_stride][axis])
        for at, (shape, strides) in counted.items():
            layout, dense = layouts[at], 1
            if not self._is_known([*layout["shape"], *layout["strides"]]):
                raise self._unfit(at, "has a size that cannot be told from tensors that are empty")
            if not all(
                self.holds(size == self._evaluate(each)) for size, each in zip(shape, layout["shape"], strict=False)
            ):
                raise self._unfit(at, f"has shape {tensors[at][0]}, but must have {_listed(layout['shape'])}")
            for axis in () if any(is_sure(size == 0) for size in shape) else reversed(range(len(shape))):
                wanted = self._evaluate(layout["strides"][axis]) if layout["strides"] else dense
                dense *= shape[axis]
                if not self.holds(strides[axis] == wanted) and not is_sure(tensors[at][0][axis] == 1):
                    must = f"have {_listed(layout['strides'])}" if layout["strides"] else "be contiguous"
                    raise self._unfit(at, f"has strides {tensors[at][1]}, but must {must}")
                if self.parameters[at]["is_written"] and is_sure(strides[axis] == 0) and is_sure(shape[axis] > 1):
                    raise self._unfit(at, "is expanded, and the kernel writes to it")

    def _solve(self, slot: int, extent: Table, actual: Any) -> None:
        self.sizes[slot] = 0
        offset = self._evaluate(extent)
        self.sizes[slot] = 1
        factor = self._evaluate(extent) - offset
        if _shapes().guard_or_false(factor == 0):
            del self.sizes[slot]
        else:
            self.sizes[slot] = actual if len(extent["tokens"]) == 1 else torch.sym_max((actual - offset) // factor, 0)

    def _lay_out(self, at: int, layout: Table) -> tuple[list[Any], list[Any]]:
        shape, packed = [self._evaluate(each) for each in layout["shape"]], layout["packed"]
        if any(_shapes().guard_or_false(size < 0) for size in shape):
            raise self._unfit(at, f"would have the shape {shape}")
        if packed > 1 and shape:
            shape[-1] = (shape[-1] + packed - 1) // packed
        if layout["strides"] and self._is_known(layout["strides"]):
            strides = [self._evaluate(each) for each in layout["strides"]]
            return shape, [each // packed for each in strides[:-1]] + strides[-1:]
        return shape, list(torch._prims_common.make_contiguous_strides_for(shape))


def _in_elements(shape: list[Any], strides: list[Any], packed: int) -> tuple[list[Any], list[Any]]:
    """Elements of less than a byte come packed along the last axis. Kernels count them, and torch counts bytes."""
    if packed == 1 or not shape:
        return shape, strides
    return [*shape[:-1], shape[-1] * packed], [*(each * packed for each in strides[:-1]), strides[-1]]


def _listed(extents: list[Table]) -> str:
    return f"[{', '.join(each['text'] for each in extents)}]"
