"""A folder of built candidates, which a machine with only torch and this package can measure."""

import contextlib
import glob
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...base.errors import UsageError
from ...base.files import write_file
from ...base.typed_json import dumps, read_as
from ...export.packaging.checks import install_checks, installed_checks
from ...model.kernel import Check, Kernel, Target, Variant
from ...model.selector import Selector, check_selectors, narrowed
from ...model.steps import Plan
from ...model.tuning import Contest, Result, Verdict, check_name, identity
from ...model.values import scalar_for
from ...runtime.variants import Params
from ...tracking.fingerprints import fingerprint
from ...tracking.inputs import Observer, Prober
from .. import loaded
from ..catalogs import open_catalogs
from ..verify import probe_device
from .measuring import Measurer, Venue
from .results_file import ResultsFile

FORMAT = 2
_INDEX = "contests.json"


class _Index(NamedTuple):
    format: int
    name: str  # the target's, and the architecture's if it has several
    target: Target
    contests: list[Contest]


def prepared_folder(prefix: str, name: str) -> str:
    """It is ours alone, so it may be emptied."""
    return os.path.join(prefix, "share", "orchestrate-tune", name.replace("/", "."))


def write_prepared(folder: str, name: str, plan: Plan, contests: list[Contest]) -> None:
    install_checks(plan, folder)
    write_file(os.path.join(folder, _INDEX), dumps(_Index(FORMAT, name, plan.target, contests)))


class Prepared:
    def __init__(self, prefix: str, folder: str) -> None:
        index = read_as(_Index, path := os.path.join(folder, _INDEX))
        if not index or index.format != FORMAT:
            raise UsageError(f"{path} is damaged or from another release; run `orchestrate tune --prepare` again")
        self._prefix, self._folder, self.target, self.contests = prefix, folder, index.target, index.contests
        self.name, self._hardware = index.name, ""

    def obstacle(self) -> str | None:
        absence, hardware = probe_device(self.target, self.target.arch)
        self._hardware = hardware or ""
        return absence

    def drop_current(self, results: ResultsFile) -> int:
        known, checks = results.read(), installed_checks(self._folder)

        def is_current(contest: Contest) -> bool:
            return _holds(known.get((contest.subject, self.target.name)), contest, checks[contest.kernel])

        before, self.contests = len(self.contests), [each for each in self.contests if not is_current(each)]
        return before - len(self.contests)

    def measure(self, results: ResultsFile, timeout: float) -> Iterator[tuple[Contest, Verdict]]:
        checks = installed_checks(self._folder)
        venue = Venue(self.target, self._hardware, self._folder, checks, self._load, timeout, self._folder)
        with contextlib.closing(Measurer(venue)) as measurer:
            for contest in self.contests:
                verdict = measurer.measure(contest)
                if verdict.result:
                    results.add([verdict.result], contest.names)
                yield contest, verdict

    def _load(self, kernel: str, params: Params) -> loaded.Kernel:
        return open_catalogs(prefix=self._prefix, targets=[self.target.name])[0].load(kernel, params)


def _holds(result: Result | None, contest: Contest, check: Check) -> bool:
    if not result or result.winner is None or result.candidates != contest.candidates:
        return False
    winner = next((each for each in contest.entrants if identity(each.settings) == identity(result.winner)), None)
    if not winner or winner.source != result.source:
        return False

    def now(name: str) -> str:
        return winner.reads.get(name) or fingerprint(name, os.path.dirname(check.file), Observer(Prober(os.environ)))

    return not result.doubt(winner.options, check_name(check.file, check.function), now)


def prepared_in(prefix: str, targets: Sequence[str], selectors: Sequence[Selector]) -> list[Prepared]:
    indexes = sorted(glob.glob(os.path.join(prepared_folder(glob.escape(prefix), "*"), _INDEX)))
    found = [Prepared(prefix, os.path.dirname(path)) for path in indexes]
    if not (found := [each for each in found if not targets or each.target.name in targets]):
        what = f"candidates of {' or '.join(targets)}" if targets else "candidates"
        raise UsageError(f"{prefix} holds no {what}; make it with `orchestrate tune --prepare`")
    check_selectors([_as_kernel(contest) for each in found for contest in each.contests], selectors)
    for each in found:
        each.contests = [contest for contest in each.contests if any(narrowed([_as_kernel(contest)], selectors))]
    return found


def _as_kernel(contest: Contest) -> Kernel:
    params = {name: scalar_for(value) for name, value in contest.params.items()}
    return Kernel(contest.kernel, "", bool(params), [Variant(contest.variant, params)])
