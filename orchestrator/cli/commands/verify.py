"""`verify`."""

import argparse
import os
import textwrap
from itertools import groupby

from ...base.files import write_file
from ...driver.catalogs import open_catalogs
from ...driver.verify import Settings, verify
from ...model.results import VariantResult
from ..display.families import by_family, count
from ..display.verify_families import family_lines
from ..display.verify_reports import json_report, junit_report, totals
from ..parser import common_of


def run(parsed: argparse.Namespace) -> int:
    manifest, build, targets, overrides = common_of(parsed)
    catalogs = open_catalogs(manifest, parsed.prefix, build, targets, overrides)
    results = []
    settings = Settings(parsed.seed % 2**63, parsed.bench, parsed.timeout, parsed.jobs)
    is_summed_up = by_family(parsed) and not parsed.bench  # a timing means something only for one variant
    found = verify(catalogs, parsed.kernels, settings)
    families = (list(group) for _, group in groupby(found, lambda result: (result.target, result.kernel)))
    for group in families if is_summed_up else ([result] for result in found):
        results += group
        if not parsed.json:
            print(*family_lines(group, _describe), sep="\n", flush=True)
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
