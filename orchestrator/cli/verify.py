"""`verify`."""

import argparse
import os
import textwrap

from ..base.files import write_file
from ..driver.catalogs import open_catalogs
from ..driver.verify import Settings, verify
from ..model.results import VariantResult
from .parser import common_of
from .progress import count
from .verify_reports import json_report, junit_report, totals


def run(parsed: argparse.Namespace) -> int:
    manifest, build, targets, overrides = common_of(parsed)
    catalogs = open_catalogs(manifest, parsed.prefix, build, targets, overrides)
    results = []
    for result in verify(catalogs, parsed.kernels, Settings(parsed.seed % 2**63, parsed.bench, parsed.timeout)):
        results.append(result)
        if not parsed.json:
            print(_describe(result), flush=True)
    if parsed.junit:
        write_file(os.path.abspath(parsed.junit), junit_report(results))
    counted = totals(results)
    if parsed.json:
        print(json_report(results, parsed.seed))
    else:
        for target, device in {r.target: r.device for r in results if r.outcome.bench}.items():
            print(f"{target} was timed on: {device}")
        print(", ".join(f"{number} {status}" for status, number in counted.items()))
    return 1 if counted["failed"] or (parsed.strict and counted["skipped"]) else 0


def _describe(of_variant: VariantResult) -> str:
    name, result = f"{of_variant.target}: {of_variant.label}", of_variant.outcome
    if result.status == "skipped":
        return f"skipped {name}: {result.message}"
    if result.status == "failed":
        printed = textwrap.indent(result.output, "| ")
        return f"FAILED  {name}\n" + textwrap.indent(f"{result.message}\n{printed}".rstrip(), " " * 8)
    line = f"passed  {name}: {count(result.cases, 'case')}"
    if worst := result.worst:
        where = f"at {worst.argument}{worst.index} of {worst.case}"
        line += f", worst error {worst.error:.2g} {where}" if worst.error else ", no error"
    if bench := result.bench:
        line += f"\n        {bench.seconds * 1e6:.1f} us"
        if reference := bench.reference_seconds:
            line += f", reference {reference * 1e6:.1f} us ({reference / bench.seconds:.2f}x)"
        line += f" for {bench.case}"
    return line
