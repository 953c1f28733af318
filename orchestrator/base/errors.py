"""The errors that are shown as a message, never as a traceback."""

from __future__ import annotations

from collections.abc import Iterable


class OrchestratorError(Exception):
    """Something the user can mend. The message names the cause and the fix."""

    exit_status = 1


class StepError(OrchestratorError):
    """A build step failed."""


class KeyedError(StepError):
    """A step found a fault in the manifest. `key` leads from the kernel to the value, whose line the driver adds."""

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.key = key


class KernelError(StepError):
    """A compiler refused a kernel. Each of the places is a file and a line of the user's."""

    def __init__(self, message: str, places: list[str]) -> None:
        super().__init__(message)
        self.places = places


class UnjudgeableError(StepError):
    """A simulator would give wrong numbers for this kernel, which may well be right."""


class UsageError(OrchestratorError):
    """The manifest, the command line or a toolchain is wrong."""

    exit_status = 2


class ManifestError(UsageError):
    """One or more problems, each starting with `file:line:column:`."""


class MissingToolchainError(UsageError):
    """This machine lacks something that a target needs."""


class ArgumentError(OrchestratorError, TypeError, ValueError):
    """An argument does not fit the kernel, which was therefore not launched."""


class LaunchError(OrchestratorError, RuntimeError):
    """The kernel's entry reported a failure."""


class LoadError(OrchestratorError, RuntimeError):
    """What was built cannot be loaded on this machine."""


class ForeignMachineError(LoadError):
    """It was built for another processor."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns the end of a message about an unknown name: the nearest choice, or else the choices."""
    from difflib import get_close_matches

    by_spelling = {choice.lower().replace("-", "_"): choice for choice in choices}
    close = get_close_matches(word[:200].lower().replace("-", "_"), by_spelling, n=1)
    if close:
        return f"did you mean '{by_spelling[close[0]]}'?"
    if not by_spelling:
        return "there are none"
    return "choose from " + abridge(sorted(by_spelling.values()), 24)


def abridge(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")
