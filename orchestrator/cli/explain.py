"""`explain`."""

from __future__ import annotations

import argparse
import json

from ..driver.explain import explain
from ..driver.plans import choose_targets, summarise
from ..driver.view import View
from ..errors import abridge
from .parser import request_of
from .progress import count


def run(parsed: argparse.Namespace) -> None:
    view = View(request_of(parsed), parsed.kernels)
    summaries = [summarise(view.request, target) for target in view.targets.values()]
    built, skipped = choose_targets(view.request, summaries, None)
    verdicts = [each for summary in built for each in explain(view.steps(summary.name), view.survey, view.project)]
    if parsed.json:
        steps = [
            {"id": v.step["id"], "label": v.step["label"], "certain": v.certain, "causes": v.causes} for v in verdicts
        ]
        print(json.dumps({"steps": steps, "skipped": skipped}, indent=1))
        return
    for verdict in verdicts:
        print(f"{verdict.step['label']}: {abridge(verdict.causes, 3)}")
    for name, reason in skipped.items():
        print(f"skipped {name}: {reason}")
    certain = sum(verdict.certain for verdict in verdicts)
    maybe = f", and {len(verdicts) - certain} more may" if certain < len(verdicts) else ""
    print(f"{count(certain, 'step')} would run{maybe}" if verdicts else "up to date: no step would run")
