"""The lists for an outer build, one item a line."""

import os
import re
from collections.abc import Sequence

from ..base.roots import Roots
from ..cxx.compiler.flags import runtimes_for
from ..model.kernel import Kernel, Target
from ..model.signature import Interface

LIST_NAMES = ("objects", "sources", "wrappers", "definitions", "include_dirs", "link_libraries", "runtimes")


def definitions(kernel: Kernel) -> dict[str, str]:
    stem = kernel.stem
    if kernel.device_only:  # a runtime loads it from a file, so it has no symbol
        return dict(kernel.defines)
    if not kernel.family:
        return {kernel.entry_macro: kernel.variants[0].symbol, **kernel.defines}
    if not kernel.has_lookup:
        return {kernel.entry_macro: f"{stem}_has_variants_so_call_one_by_its_symbol", **kernel.defines}
    # A wrapper written for one kernel must not call the lookup as if it were that kernel.
    unusable = f"{stem}_has_variants_so_look_one_up_with_{kernel.find_macro}"
    return {kernel.entry_macro: unusable, kernel.find_macro: f"{stem}_find", **kernel.defines}


def archived_objects(target: Target, kernels: list[Kernel]) -> list[str]:
    return [*(path for kernel in kernels for path in kernel.objects), *target.table_objects]


def link_libraries(target: Target, kernels: list[Kernel]) -> list[str]:
    interfaces = [each.interface for kernel in kernels for each in kernel.variants if each.interface]
    return with_needs_of(interfaces, target.link_libraries)


def with_needs_of(interfaces: list[Interface], libraries: Sequence[str]) -> list[str]:
    """Returns what the kernels' decorators ask for, such as OpenMP, and what their objects use, such as a
    GPU's driver.
    """
    runtimes = runtimes_for(flag for interface in interfaces for flag in interface.flags)
    used = dict.fromkeys(word for interface in interfaces for word in interface.libraries)
    return [*(flag for flag in runtimes if flag not in libraries), *libraries, *used]


def _runtimes(target: Target, kernels: list[Kernel], roots: Roots) -> list[str]:
    """Returns what only the build shows that the link needs, as a response file, which CMake can name before then."""
    words = [word for word in link_libraries(target, kernels) if word not in target.link_libraries]
    # CMake puts it before the objects.
    if any(word.startswith("-l") for word in words):
        words = ["-Wl,--push-state,--no-as-needed", *words, "-Wl,--pop-state"]
    return [re.sub(r"""[\s'"\\]""", r"\\\g<0>", word) for word in roots.expand_all(words)]


def export_lists(target: Target, kernels: list[Kernel], roots: Roots) -> dict[str, list[str]]:
    """Except for the runtimes, the lists follow from the plan alone, so an outer build can have them before a build."""
    build = roots.paths["build"]
    lists = {
        "objects": [os.path.join(build, path) for path in archived_objects(target, kernels)],
        "sources": [os.path.join(build, path) for kernel in kernels for v in kernel.variants for path in v.sources],
        "wrappers": [roots.expand(path) for kernel in kernels for path in kernel.wrappers],
        "definitions": [f"{name}={value}" for kernel in kernels for name, value in definitions(kernel).items()],
        "include_dirs": [os.path.join(build, target.name, "include"), *roots.expand_all(target.include_dirs)],
        "runtimes": _runtimes(target, kernels, roots),
    }
    # Order and repeats matter only to the linker.
    unique = {name: list(dict.fromkeys(items)) for name, items in lists.items()}
    return unique | {"link_libraries": roots.expand_all(link_libraries(target, kernels))}
