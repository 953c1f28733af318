"""What `orchestrator_install` includes: the usage requirements of the installed library, for an export set."""

from collections.abc import Callable, Mapping

from ..package import BASE, Package
from .text import NOTICE, linker_arguments, quoted, with_torch


def _as_text(item: str) -> str:
    """Inside a generator expression."""
    return item.replace(">", "\1").replace("$<", "$<1:$><").replace("\1", "$<ANGLE-R>").replace(";", "$<SEMICOLON>")


def installed_text(packages: Mapping[str, Package], destination: str) -> str:
    """`packages` are as in a prefix, by configuration. The variables `_orchestrator_*` come from the caller."""
    prefix = "$<INSTALL_PREFIX>" + (f"/{_as_text(destination)}" if destination != "." else "")

    def installed(target: str, name: str, items_of: Callable[[Package], list[str]]) -> str:
        lists = {configuration: list(map(_as_text, items_of(package))) for configuration, package in packages.items()}
        items = next(iter(lists.values()))
        if any(other != items for other in lists.values()):
            items = [f"$<$<CONFIG:{configuration}>:{item}>" for configuration in lists for item in lists[configuration]]
        words = (quoted(f"$<INSTALL_INTERFACE:{item.replace(BASE, prefix)}>") for item in items)
        return f"set_property(TARGET ${{_orchestrator_{target}}} APPEND PROPERTY INTERFACE_{name} {' '.join(words)})"

    def options(package: Package) -> list[str]:
        # CMake refuses an include folder that is missing, or that lies among the project's own.
        elsewhere = [f"-I{folder}" for folder in package.include_dirs if not folder.startswith(BASE)]
        return elsewhere + ([f"SHELL:-include {package.forced_include}"] if package.forced_include else [])

    package = next(iter(packages.values()))
    operators = [installed("torch", "SOURCES", lambda p: list(p.operators)), with_torch("${_orchestrator_torch}")]
    return "\n".join(
        [
            NOTICE,
            f"set(_orchestrator_library {quoted(package.library)})",
            f"set(_orchestrator_archive {quoted(_as_text(package.archive).replace(BASE, prefix))})",
            installed("kernels", "INCLUDE_DIRECTORIES", lambda p: [d for d in p.include_dirs if d.startswith(BASE)]),
            installed("kernels", "COMPILE_DEFINITIONS", lambda p: p.definitions),
            installed("kernels", "COMPILE_OPTIONS", options),
            installed("kernels", "LINK_DIRECTORIES", lambda p: linker_arguments(p).folders),
            installed("kernels", "LINK_OPTIONS", lambda p: [*linker_arguments(p).options, f"@{p.runtimes}"]),
            installed("kernels", "LINK_LIBRARIES", lambda p: linker_arguments(p).libraries),
            installed("wrappers", "SOURCES", lambda p: p.wrappers),
            installed("wrappers", "INCLUDE_DIRECTORIES", lambda p: p.wrapper_dirs),
            *(operators if package.operators else []),
            "",
        ]
    )
