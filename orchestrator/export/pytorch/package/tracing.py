"""The operators' fake implementations. They ask the contract, where sizes may be symbols and comparisons guards."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_false, guard_or_true

from ....contract.checks import Call, Form, Refusal, View
from ....contract.choice import Level, nearest_first, serves
from ....contract.request import Request, Variant
from ....contract.sizes import Logic
from ....contract.values import dtype_name
from .table import Operator

_ALIGNED = 4096  # stands for the address of a tensor's storage


class Package(Protocol):
    namespace: str
    device: str
    digest: str
    binary: Any  # the loaded library


class _Symbolic(Logic):
    """`assume` decides a requirement that depends on data."""

    def __init__(self, assume: Callable[[Any], bool]) -> None:
        self._assume = assume

    def holds(self, condition: Any) -> bool:
        return self._assume(condition)

    def is_sure(self, condition: Any) -> bool:
        return bool(guard_or_false(condition))

    def smaller(self, a: Any, b: Any) -> Any:
        return torch.sym_min(a, b)

    def larger(self, a: Any, b: Any) -> Any:
        return torch.sym_max(a, b)


class TracedCall:
    def __init__(self, package: Package, operator: Operator, arguments: Sequence[Any], keywords: Any) -> None:
        self.package, self.operator, self.family = package, operator, operator.family
        self._name_this_build()
        self.given: dict[int, Any] = {}
        self.passed: dict[int, Any] = {}
        for at, each in enumerate(operator.arguments):
            value = arguments[at] if at < len(arguments) else keywords.get(each.name, *each.default[:1] or [None])
            if value is None and each.none_is_left_out:
                self.given |= {each.slot: each.fallback[0]} if each.fallback else {}
            elif each.key >= 0:
                self.passed[each.key] = dtype_name(value) if isinstance(value, torch.dtype) else value
            else:
                self.given[each.slot] = value
        self.tensors = {at: each for at, each in self.given.items() if isinstance(each, torch.Tensor)}
        self.is_meta = bool(self.tensors) and all(each.device.type == "meta" for each in self.tensors.values())
        self._concrete = False
        self._buckets: list[Variant] = []  # those among which the run will choose, if tracing need not

    def _name_this_build(self) -> None:
        """torch.compile's caches on disk know an operator only by its name, so they would outlive a rebuild."""
        tag, config = f" {self.package.namespace}-{self.package.digest}", torch.compiler.config
        if tag not in config.cache_key_tag:
            config.cache_key_tag += tag

    def results_of(self) -> Any:
        try:
            call, _ = self._settle(is_asking=False)
        except Refusal as why:
            raise RuntimeError(f"{self.package.namespace}.{self.operator.name}{self._in_numbers(why)}") from None
        like = call.first_on_device
        device = "meta" if self.is_meta else like.place if like else self.package.device
        returned = sorted(
            (self.family.parameters[at].result, view)
            for at, view in call.made.items()
            if self.family.parameters[at].result >= 0
        )
        tensors = [
            torch.empty_strided(view.shape, view.strides, dtype=getattr(torch, view.dtype), device=device)
            for _, view in returned
        ]
        return tensors[0] if len(tensors) == 1 else tuple(tensors) or None

    def _in_numbers(self, why: Refusal) -> Refusal:
        """Returns the same refusal with this call's sizes in place of symbols, which mean nothing to its author."""
        self._concrete, self._buckets = True, []
        try:
            self._settle(is_asking=False)
        except Refusal as clearer:
            return clearer
        return why

    def _known(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._known, value))
        is_known = self._concrete and isinstance(value, torch.SymInt) and value.node.has_hint()
        return int(value) if is_known else value

    def supports(self) -> Any:
        try:
            call, variant = self._settle(is_asking=True)
            index = call.first_on_device.index if call.first_on_device else 0
            fits = not self.is_meta and self.package.binary.orchestrator_runs_on(index, variant.arch.encode())
        except Refusal:
            fits = False
        return torch.empty(int(fits), dtype=torch.uint8, device="cpu")

    def _view(self, at: int, tensor: Any) -> View:
        if tensor.layout != torch.strided:
            raise Refusal(f"'{self.family.parameters[at].name}' is not dense")
        device, size = tensor.device.type, tensor.element_size()
        if self.is_meta:
            device = "cpu" if self.family.forms[0].layouts[at].is_host_mapped else self.package.device
        shape, strides = self._known([list(tensor.shape), list(tensor.stride())])
        address = _ALIGNED + tensor.storage_offset() * size
        return View(dtype_name(tensor.dtype), size, shape, strides, address, device, tensor.device.index or 0)

    def _settle(self, is_asking: bool) -> tuple[Call, Variant]:
        """What depends on data is checked when the graph runs, so only `supports` has to doubt it."""
        variant, logic = None, _Symbolic(guard_or_false if is_asking else guard_or_true)
        try:
            views = {at: self._view(at, each) for at, each in self.tensors.items()}
            given, passed = ({at: self._known(v) for at, v in each.items()} for each in (self.given, self.passed))
            request = Request(self.family, given | views, passed, self.package.device, logic)
            variant = request.choose(lambda *question: self._to_try(is_asking, *question))
            request.call_of(self.family.forms[variant.form if variant else 0]).check_devices()
            if variant is None:
                self._record(request)
                raise Refusal(request.why_none())
            if not self._buckets:
                return request.settle(variant), variant
            call = request.call_of(self._common_form(max if is_asking else min))
            call.settle()
            return call, variant
        except Refusal as why:
            raise Refusal(
                f" [{variant.description}]: {why}" if variant and variant.description else f": {why}"
            ) from None

    def _to_try(self, is_asking: bool, level: Level, nodes: range, wanted: Any) -> Iterator[int]:
        """If the buckets differ only in their code, any stands for all, and the graph needs no guard on the size."""
        if level.mode == "exact" or not isinstance(wanted, torch.SymInt):
            return nearest_first(level, nodes, wanted)
        if not self._buckets:
            tree, below = self.family.tree, nodes
            for each in tree.levels[tree.levels.index(level) :]:
                below = range(each.children[below.start], each.children[below.stop])
            variants = [self.family.variants[row] for row in tree.leaves[below.start : below.stop]]
            if not all(self._outward(each) == self._outward(variants[0]) for each in variants):
                return nearest_first(level, nodes, wanted)
            self._buckets = variants
        widest_first = reversed(nodes) if level.mode == "at_least" else iter(nodes)
        return (node for node in widest_first if not is_asking or serves(level.mode, level.values[node], wanted))

    def _outward(self, variant: Variant) -> list[Any]:
        """Returns what a caller can see of a variant, but for the alignment that it needs."""
        layouts = zip(self.family.parameters, self.family.forms[variant.form].layouts, strict=True)
        seen = [
            layout._replace(alignment=1)
            for at, (each, layout) in enumerate(layouts)
            if at in self.given or each.result >= 0
        ]
        return [variant.arch, *seen, *(variant.values[at] for at in self.passed if not self.family.keys[at].chooses)]

    def _common_form(self, pick: Callable[[Iterator[int]], int]) -> Form:
        first, *_ = forms = [self.family.forms[each.form] for each in self._buckets]
        alike = zip(*(form.layouts for form in forms), strict=True)
        return first._replace(
            layouts=tuple(each[0]._replace(alignment=pick(e.alignment for e in each)) for each in alike)
        )

    def _record(self, request: Request) -> None:
        """A call that misses while it is traced never reaches the C++, which records the others."""
        if not (os.environ.get("ORCHESTRATOR_RECORD") and self.operator.is_recorded) or self.is_meta or self._concrete:
            return
        wanted = {key.name: request.wanted[at] for at, key in enumerate(self.family.keys) if key.chooses}
        row = {name: int(value) if isinstance(value, torch.SymInt) else value for name, value in wanted.items()}
        entry = {"kernel": self.operator.kernel, "row": row if request.is_clear() else {"x-unclear": request.text()}}
        self.package.binary.orchestrator_record(json.dumps(entry, default=float).encode())
