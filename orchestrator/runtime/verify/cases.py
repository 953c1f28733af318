"""What a `check` function yields, and what it can ask about the variant that it checks."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ...model.kernel import Target
    from ..kernel import KernelCall
    from ..variants import Params


class Out:
    """Stands for an output among a case's arguments: `Out(expected)`, or `Out(reference, *its_arguments)`.

    `verify` allocates the tensor. Only a reference that is a function can be timed.
    """

    initial: Any = None

    def __init__(self, reference: Any, *arguments: Any, rtol: float | None = None, atol: float | None = None) -> None:
        self.reference = reference
        self.arguments = arguments
        self.rtol = rtol
        self.atol = atol


class InOut(Out):
    """A tensor that the kernel changes in place: what it holds before, and then as for `Out`."""

    def __init__(
        self, initial: Any, reference: Any, *arguments: Any, rtol: float | None = None, atol: float | None = None
    ) -> None:
        super().__init__(reference, *arguments, rtol=rtol, atol=atol)
        self.initial = initial


class Case:
    """A case that needs more than a tuple of arguments.

    `returns` is what the entry must return. `run` gets the arguments in the kernel's place, to launch several.
    """

    def __init__(
        self, *arguments: Any, name: str = "", returns: Any = None, run: Callable[..., Any] | None = None
    ) -> None:
        self.arguments = arguments
        self.name = name
        self.returns = returns
        self.run = run


class SkipCheck(Exception):
    pass


class CheckedVariant:
    """What a check gets for a parameter named `variant`."""

    def __init__(
        self, target: Target, kernel: KernelCall, bench: bool, load: Callable[[str, Params], KernelCall]
    ) -> None:
        self.kernel, self.params = kernel, kernel.params
        self.target, self.toolchain, self.device = target.name, target.toolchain, target.device
        self.arch = kernel.runs_on.arch_in_use(kernel.arch)
        self.bench = bench  # whether its largest case will be timed
        self._load = load

    def dtype(self, argument: int | str) -> Any:
        """Returns the torch dtype of an argument, by position or name. Returns None if the signature does not say."""
        import torch

        return getattr(torch, self._parameter(argument).dtype or "", None)

    def shape(self, argument: int | str) -> list[int | str] | None:
        """A size that is known only at run time is a name."""
        shape: list[int | str] | None = self._parameter(argument).shape
        return shape

    def _parameter(self, argument: int | str) -> Any:
        parameters = self.kernel.signature.short
        return parameters[argument] if isinstance(argument, int) else {p.name: p for p in parameters}[argument]

    def load(self, kernel: str, params: Params = None) -> KernelCall:
        """Another kernel of the same target."""
        return self._load(kernel, params)

    def skip(self, reason: str) -> NoReturn:
        raise SkipCheck(reason)
