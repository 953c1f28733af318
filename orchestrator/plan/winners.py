"""What a kernel's results files say of each variant: which winner still holds, and what has been found wrong."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..backends.common.backend import all_toolchains
from ..base.errors import ManifestError
from ..base.files import display
from ..manifest.families.tuned import results_in
from ..manifest.kernels import ResolvedKernel
from ..manifest.text.decoding import note_version, read_source
from ..manifest.text.nodes import Problems
from ..manifest.text.reader import parse
from ..model.tuning import Result, Values, check_name, identity, name_of
from ..tracking.fingerprints import fingerprint
from ..tracking.inputs import Observer
from .setting import TargetSetting


class Found(NamedTuple):
    file: str  # as messages show it
    result: Result


class KernelResults:
    """The results for one kernel and architecture."""

    def __init__(
        self, context: TargetSetting, kernel: ResolvedKernel, path: str, arch: str, unnamed: dict[str, str]
    ) -> None:
        """`unnamed` collects those of the plan's inputs that the manifest does not name."""
        self._unnamed = unnamed
        self._context, self._kernel, self._path, self._arch = context, kernel, path, arch
        self.file = display(path, context.project.folder)
        self._all = self._read()
        self._by_params: dict[str, list[Result]] = {}
        for result in sorted(self._all, key=lambda each: each.target != context.name):
            if result.kernel == kernel.model.key:
                self._by_params.setdefault(identity(result.params), []).append(result)

    def _read(self) -> list[Result]:
        context = self._context
        if not context.observer.is_file(self._path):
            return []
        document = context.project.read_file(self._path, context.observer, self._kernel.place_of("tuned"))
        results = results_in(document, context.project.problems) if document else {}
        # A misspelt `arch` would pass for another machine's, and its rejections would be lost.
        for arch in {each.arch for each in results.values() if each.target == context.name} - {self._arch}:
            if document and (arch.partition("/")[0] not in all_toolchains() or arch.strip().lower() == self._arch):
                message = f"a result for the target {context.name} has the `arch` '{arch}'; write '{self._arch}'"
                context.project.problems.add(document.key("results"), message)
        return [each for each in results.values() if each.arch == self._arch]

    @property
    def has_any(self) -> bool:
        return bool(self._by_params)

    def of(self, params: Values) -> list[Result]:
        """This target's comes first. Another's may hold for it too."""
        return self._by_params.get(identity(params), [])

    def rejecting(self, params: Values, settings: Values, default: Values) -> Found | None:
        """Returns the result that has found these settings wrong. One of this target has the last word."""
        own = self.of(params)
        own = own[:1] if own and own[0].target == self._context.name else own
        found = [Found(self.file, each) for each in own] or self.under_earlier_names(params, default)
        return next((each for each in found if name_of(settings) in each.result.rejections(name_of(default))), None)

    def doubt(self, result: Result, options: str) -> str:
        file, _, function = (self._kernel.spec.check or "").rpartition(":")
        path = self._context.path_at(self._kernel.place_of("check"), file) if file else ""
        return result.doubt(options, check_name(path, function), lambda name: self._fingerprint(name, path))

    def _fingerprint(self, name: str, check: str) -> str:
        context = self._context
        if not name.startswith("$"):
            return fingerprint(name, os.path.dirname(check), context.observer)
        # The manifest does not name this variable, so it stays apart from those that workers get.
        observer = Observer(context.observer.prober, self._unnamed)
        return fingerprint(name, "", observer)

    def under_earlier_names(self, params: Values, default: Values) -> list[Found]:
        """Results that were this variant's before its kernel was renamed, or gained or lost a parameter."""
        found = []
        for names, by_values in self._orphans.items():
            common = identity({name: value for name, value in params.items() if name in names})
            found += by_values.get(common, [])
        return [each for each in found if _has_settings_like(each.result, default)]

    @cached_property
    def _orphans(self) -> dict[frozenset[str], dict[str, list[Found]]]:
        """Returns the results of no present variant, by the names that they share with this kernel, and by those
        values.
        """
        kernel = self._kernel.model
        names = {name for variant in kernel.variants for name in variant.params}
        keys = {each.key for each in self._context.project.all_kernels}
        orphans: dict[frozenset[str], dict[str, list[Found]]] = {}
        for each in [*(Found(self.file, result) for result in self._all), *self._in_files_of_others(keys)]:
            key, params = each.result.kernel, each.result.params
            if key not in keys or (key == kernel.key and params.keys() != names):
                common = {name: value for name, value in params.items() if name in names}
                orphans.setdefault(frozenset(common), {}).setdefault(identity(common), []).append(each)
        return orphans

    def _in_files_of_others(self, keys: set[str]) -> Iterator[Found]:
        """Where files are named after their kernels, one that is named after none may be this kernel's old one."""
        folder, name = os.path.split(self._path)
        if name != f"{self._kernel.model.key}.json":
            return
        observer = self._context.observer
        for path in observer.glob(f"{glob.escape(folder)}/*.json"):
            if os.path.basename(path).removesuffix(".json") not in keys and os.path.isfile(path):
                shown, problems = display(path, self._context.project.folder), Problems()
                note_version(path, observer)
                with contextlib.suppress(ManifestError, OSError):  # it need not be a results file at all
                    results = results_in(parse(read_source(path, shown), problems), problems).values()
                    yield from (Found(shown, each) for each in results if each.arch == self._arch)


def _has_settings_like(result: Result, default: Values) -> bool:
    if result.winner is None:
        return name_of(default) in (result.rejected or ())
    return result.winner.keys() == default.keys()
