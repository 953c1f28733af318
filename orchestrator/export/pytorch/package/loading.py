"""Loads the library, and registers what its operators need of Python."""

import ctypes
import importlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from ....contract.values import TORCH_DTYPES, dtype_name
from . import aliasing, gradients
from .shortcut import Shortcut


def as_dtype(value: Any) -> Any:
    name = dtype_name(value)
    if name not in TORCH_DTYPES:
        raise TypeError(f"{name} is none of torch's dtypes")
    return getattr(torch, name)


class Package:
    """`digest` covers all that tracing an operator depends on."""

    def __init__(
        self, module: str, namespace: str, target: str, device: str, digest: str, oldest: tuple[int, int]
    ) -> None:
        # The manifest's namespace belongs to the target that is loaded first, or to a wheel that has several.
        if vars(getattr(torch.ops, namespace)).setdefault("_owner", target) != target:
            namespace = f"{namespace}_{target}"
        self.module, self.namespace, self.device, self.digest = module, namespace, device, digest
        if tuple(map(int, torch.__version__.split(".")[:2])) < oldest:
            raise ImportError(f"{namespace} needs torch {oldest[0]}.{oldest[1]} or later, not {torch.__version__}")
        os.putenv("ORCHESTRATOR_NAMESPACE", namespace)
        try:
            self.binary = ctypes.CDLL(os.path.join(os.path.dirname(os.path.dirname(__file__)), "_operators.so"))
        except OSError as error:
            raise ImportError(f"{namespace} cannot be loaded: {error}") from None
        finally:
            os.unsetenv("ORCHESTRATOR_NAMESPACE")
        self.binary.orchestrator_attach.restype = ctypes.c_char_p
        self.binary.orchestrator_runs_on.restype = ctypes.c_bool
        if failure := self.binary.orchestrator_attach():
            raise ImportError(f"PyTorch cannot define {namespace}::{failure.decode()}; is another copy loaded?")
        self.ops = getattr(torch.ops, namespace)
        self.library = torch.library.Library(namespace, "FRAGMENT")
        gradients.define_refusal(self.library)
        aliasing.define_resolving(self.library)

    def register(self, name: str, written: Sequence[int], aliased_schema: str) -> tuple[Any, Shortcut, Any]:
        """Returns the operator, the quick way to call it, and the operator behind `supports`."""
        public, twin, ask = (getattr(self.ops, start + name).default for start in ("", "_run_", "_supports_"))
        shortcut = Shortcut(self.library, public, twin, self.device)
        self._fake(name, partial(self._trace, "results_of", name))
        self._fake(f"_supports_{name}", partial(self._trace, "supports", name))
        gradients.register(self.library, public, shortcut, written)
        aliasing.resolve_lazy_views(self.library, public, ask, written)
        if aliased_schema:
            aliasing.keep_overlaps(self.library, public, aliased_schema, written)
        return public, shortcut, ask

    def add_order(self, name: str, schemas: Sequence[str]) -> None:
        """Defines the overloads that take the arguments in the JIT's order. They only call the usual one."""
        for schema in schemas:
            self.library.define(schema)
        packet = getattr(self.ops, name)
        usual, names = packet.default, [each.name for each in packet.jit._schema.arguments]

        def reordered(*arguments: Any, **keywords: Any) -> Any:
            return usual(**dict(zip(names, arguments, strict=False)), **keywords)

        for schema in schemas:
            self.library.impl(schema.partition("(")[0], reordered, "CompositeImplicitAutograd")

    def _fake(self, name: str, function: Callable[..., Any]) -> None:
        torch.library.register_fake(f"{self.namespace}::{name}", function, lib=self.library)

    def _trace(self, question: str, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        from . import tracing  # It imports sympy, which takes a second.

        operator = importlib.import_module(f"{self.module}._tables").OPERATORS[name]
        return getattr(tracing.TracedCall(self, operator, arguments, keywords), question)()
