"""What loading or calling a kernel raises. Each is also the built-in exception that a caller would catch."""

from __future__ import annotations

from ..errors import OrchestratorError


class ArgumentError(OrchestratorError, TypeError, ValueError):
    """An argument does not fit the kernel, which was therefore not launched."""


class LaunchError(OrchestratorError, RuntimeError):
    """The kernel's entry reported a failure."""


class LoadError(OrchestratorError, RuntimeError):
    """What was built cannot be loaded on this machine."""


class ForeignMachineError(LoadError):
    """It was built for another processor."""
