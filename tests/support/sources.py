"""The renamer, called as the rename step calls it."""

from types import SimpleNamespace

from orchestrator.backends.common.backend import vendor_names
from orchestrator.cxx.kernel_source import KernelSource, Settings
from orchestrator.cxx.outline import Outline
from orchestrator.cxx.tokens import tokenize


def renamed(text, entry="call", flags=(), everything=False, header="", is_compiler_asked=False):
    settings = Settings("k", entry, vendor_names(), [], [Outline(tokenize(header))], flags, "", everything)
    source = KernelSource([text], [False], settings)
    signatures = source.signatures(is_compiler_asked)
    return SimpleNamespace(
        text=source.renamed()[0],
        unit=source.units([""], everything)[0][0],
        names=source.private | {function.name: function.symbol for function in source.public},
        signature=signatures["k_call"],
        has_last_error="k_last_error" in signatures,
    )
