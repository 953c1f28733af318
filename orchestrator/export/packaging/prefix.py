"""The layout of an installed prefix: which files go where, with every path in them made right."""

import os
from collections.abc import Iterator

from ...base.files import is_within
from ...base.roots import Roots
from ...cxx.includes import with_includes
from ...model.registry import Registry, registry_of
from ...model.steps import Plan
from ...tracking.inputs import is_installed
from ..c.prototypes import with_interfaces
from ..cmake.text import config_text
from ..package import BASE, Package, built_package
from .pkg_config import pkg_config_text

_RPATH = "-Wl,-rpath,"
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp", ".def")


def share_folder(library: str) -> str:
    return f"share/{library}"


class PrefixLayout:
    """`copies` maps a path in the prefix to the file that it is a copy of."""

    def __init__(self, plan: Plan, prefix: str) -> None:
        target = plan.target
        self._roots, self._prefix = plan.roots, prefix
        self._folder = os.path.join(self._roots["build"], target.name)
        self._library = library = target.library
        self._share, self._cmake = share_folder(library), f"lib/cmake/{library}"
        self.copies: dict[str, str] = {}
        self._plan = plan
        self.package = self._installed(built_package(target, plan.kernels, Roots(self._roots)))
        if os.path.exists(shared := f"{self._folder}/shared/lib{library}.so"):
            self.copies[f"lib/lib{library}.so"] = shared

    def texts(self) -> dict[str, str]:
        """Returns the generated files, by their path in the prefix. They need a finished build, and add to `copies`."""
        target, kernels = (
            self._plan.target,
            [with_interfaces(each, self._roots["build"]) for each in self._plan.kernels],
        )
        package = self._installed(built_package(target, kernels, Roots(self._roots)))
        return {
            f"{self._cmake}/{self._library}Config.cmake": config_text(package, "../../.."),
            f"lib/pkgconfig/{self._library}.pc": pkg_config_text(package, target.name),
            f"{self._share}/registry.json": self._placed(registry_of(target, kernels)).text(),
        }

    def _copy(self, source: str, path: str) -> str:
        self.copies[path] = source.replace(BASE, self._folder)
        return f"{BASE}/{path}"

    def _objects(self, paths: list[str]) -> list[str]:
        """Only the CMake package's `_KERNEL_OBJ` variables need them, so they live beside it."""
        return [self._copy(path, f"{self._cmake}/objects{path.removeprefix(BASE)}") for path in paths]

    def _installed(self, built: Package) -> Package:
        own_dirs = list(filter(self._is_own, built.include_dirs))
        sources = set(with_includes(built.wrappers, [*own_dirs, *built.wrapper_dirs], os.path.isfile))
        sources.update(header for folder in own_dirs for header in self._headers_in(folder))
        # They keep their places relative to each other, so that their #include lines still hold.
        top = os.path.commonpath([*own_dirs, *map(os.path.dirname, sources)] or ["/"])

        def mirrored(path: str) -> str:
            return os.path.normpath(f"{self._share}/wrappers/{os.path.relpath(path, top)}")

        self.copies.update((mirrored(path), path) for path in sorted(sources))
        return built._replace(
            place=self._prefix,
            archive=self._copy(built.archive, f"lib/lib{self._library}.a"),
            registry=f"{BASE}/{self._share}/registry.json",
            headers=[self._copy(path, path.removeprefix(f"{BASE}/")) for path in built.headers],
            include_dirs=[f"{BASE}/{mirrored(path)}" if path in own_dirs else path for path in built.include_dirs],
            link_libraries=[self._linker_argument(word, built.link_libraries) for word in built.link_libraries],
            runtimes=self._copy(built.runtimes, f"{self._cmake}/runtimes.txt"),
            wrappers=[f"{BASE}/{mirrored(path)}" for path in built.wrappers],
            kernels=[kernel._replace(objects=self._objects(kernel.objects)) for kernel in built.kernels],
            table_objects=self._objects(built.table_objects),
            operators=[self._copy(path, f"{self._share}/torch/operators.cpp") for path in built.operators],
        )

    def _is_own(self, path: str) -> bool:
        """Returns whether it is part of the user's sources, which the prefix must do without, and not of a toolkit."""

        def is_in(root: str) -> bool:
            return root in self._roots and is_within(path, self._roots[root])

        return (is_in("project") or is_in("repository")) and not is_in("toolchain") and not is_installed(f"{path}/")

    def _headers_in(self, folder: str) -> Iterator[str]:
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if self._holds_sources(os.path.join(parent, name))]
            paths = (os.path.join(parent, name) for name in names if name.endswith(_HEADER_SUFFIXES))
            yield from filter(os.path.isfile, paths)

    def _holds_sources(self, folder: str) -> bool:
        marks = (".orchestrate", "CMakeCache.txt", "pyvenv.cfg", f"{self._cmake}/{self._library}Config.cmake")
        is_made = folder == self._prefix or any(os.path.exists(os.path.join(folder, mark)) for mark in marks)
        return not is_made and not os.path.basename(folder).startswith(".")

    def _linker_argument(self, word: str, words: list[str]) -> str:
        """The project's own libraries come along."""
        destination = f"lib/{self._library}"
        if self._is_own(word):
            return self._copy(word, f"{destination}/{os.path.basename(word)}")
        if word.startswith(_RPATH) and self._is_own(word.removeprefix(_RPATH)):
            return f"{_RPATH}{BASE}/{destination}"
        if not (word.startswith("-L") and self._is_own(folder := word[2:]) and os.path.isdir(folder)):
            return word
        wanted = [each[2:] for each in words if each.startswith("-l")]
        for name in sorted(os.listdir(folder)):
            if any(each == f":{name}" or name.startswith((f"lib{each}.a", f"lib{each}.so")) for each in wanted):
                self._copy(os.path.join(folder, name), f"{destination}/{name}")
        return f"-L{BASE}/{destination}"

    def _placed(self, registry: Registry) -> Registry:
        for binary in filter(None, (kernel.variants[0].files.binary for kernel in registry.kernels)):
            self._copy(f"{BASE}/{binary}", f"{self._share}/{binary}")
        moved = {
            os.path.relpath(source, self._folder): os.path.relpath(path, self._share)
            for path, source in self.copies.items()
        }
        registry = registry.moved(lambda path: moved.get(path, ""))
        return registry._replace(archive=moved[registry.archive], header=moved[registry.header])
