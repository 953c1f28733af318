"""The workers that can build one target: each gets the snapshot, and is asked what tools it has."""

import threading
import time
from collections.abc import Callable

from ...model.sharing import ClusterSettings
from ...plan.stored import read_plan, read_summary
from ...tracking.inputs import Prober
from ..portable import CHECKOUT_ROOTS, Checkout
from . import variables
from .dask_client import DaskClient, first_line
from .messages import TargetOrder, requirements_of

# So long the first steps wait for the slower workers, once one is ready. Otherwise that one would get them all.
_GRACE_SECONDS = 3
_WORK = {"codegen": "generating", "compile": "compiling"}


def planning_inputs(build: str, target: str) -> dict[str, str]:
    """Returns what the target's plan was made from: the manifest's files, and variables such as CXX."""
    summary = read_summary(build, target)
    return summary.inputs if summary else {}


class TargetWorkers:
    def __init__(
        self,
        client: DaskClient,
        target: str,
        prober: Prober,
        settings: ClusterSettings,
        send_snapshot: Callable[[str], None],
        tell: Callable[[str], None],
    ) -> None:
        plan = read_plan(prober.build, target)
        self.target = target
        self.checkout = Checkout(plan.roots, prober)
        # The variables that travel with each step, and those that travel with one kernel's.
        self.patterns = set(filter(None, map(variables.pattern_of, planning_inputs(prober.build, target))))
        self.kernel_patterns: dict[str, set[str]] = {}
        roots = {name: path for name, path in plan.roots.items() if name in CHECKOUT_ROOTS}
        packed, wanted = (
            variables.pack(self.patterns, Checkout(roots, prober)),
            requirements_of(plan.steps, self.checkout),
        )
        self._order = TargetOrder(target, settings.manifest, settings.overrides, roots, packed, wanted)
        self._client = client
        self._send_snapshot = send_snapshot
        self._tell = tell
        self._kinds: dict[str, set[str] | None] = {}  # what each worker can do; None while that is being found out
        self._first_ready: float | None = None
        self._changed = threading.Condition()

    def able_to(self, kind: str) -> list[str]:
        with self._changed:
            while True:
                present = list(self._client.workers)
                for address in present - self._kinds.keys():
                    self._kinds[address] = None
                    threading.Thread(target=self._prepare, args=[address], daemon=True).start()
                able = [address for address in present if kind in (self._kinds[address] or ())]
                waited = self._first_ready is not None and time.monotonic() - self._first_ready > _GRACE_SECONDS
                if (able and waited) or all(self._kinds[address] is not None for address in present):
                    return able
                self._changed.wait(0.5)

    def dismiss(self, address: str, kinds: list[str], reason: str) -> None:
        with self._changed:
            self._kinds[address] = (self._kinds[address] or set()) - set(kinds)
        work = " or ".join(_WORK[kind] for kind in kinds)
        self._tell(f"the worker {address} is not used for {work} {self.target}: {reason}")

    def _prepare(self, address: str) -> None:
        try:
            self._send_snapshot(address)
            refused: dict[str, str] = self._client.ask(address, "survey", order=self._order)
        except Exception as error:
            advice = "; install this release of orchestrate there" if isinstance(error, ImportError) else ""
            refused = dict.fromkeys(self._order.wanted, first_line(error) + advice) if self._client.answers() else {}
        with self._changed:
            self._kinds[address] = set(self._order.wanted)
            for reason in dict.fromkeys(refused.values()):
                self.dismiss(address, [kind for kind in refused if refused[kind] == reason], reason)
            if self._kinds[address] and self._first_ready is None:
                self._first_ready = time.monotonic()
            self._changed.notify_all()
