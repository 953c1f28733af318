"""`verify`."""

from __future__ import annotations

import argparse
import os
import textwrap

from ..runtime.catalogs import open_catalogs
from ..runtime.reports import json_report, junit_report, totals
from ..runtime.verification import Settings, verify
from ..steps.files import write_file
from ..steps.schema import Json
from .progress import count


def run(parsed: argparse.Namespace) -> int:
    given = vars(parsed)
    targets, overrides = ([*given.get(f"early_{key}", []), *given.get(key, [])] for key in ("targets", "overrides"))
    catalogs = open_catalogs(given.get("manifest"), parsed.prefix, given.get("build"), targets, overrides)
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
        for target, device in {r["target"]: r["device"] for r in results if r["bench"]}.items():
            print(f"{target} was timed on: {device}")
        print(", ".join(f"{number} {status}" for status, number in counted.items()))
    return 1 if counted["failed"] or (parsed.strict and counted["skipped"]) else 0


def _describe(result: Json) -> str:
    name = f"{result['target']}: {result['label']}"
    if result["status"] == "skipped":
        return f"skipped {name}: {result['message']}"
    if result["status"] == "failed":
        printed = textwrap.indent(result["output"], "| ")
        return f"FAILED  {name}\n" + textwrap.indent(f"{result['message']}\n{printed}".rstrip(), " " * 8)
    line = f"passed  {name}: {count(result['cases'], 'case')}"
    if worst := result["worst"]:
        where = f"at {worst['argument']}{worst['index']} of {worst['case']}"
        line += f", worst error {worst['error']:.2g} {where}" if worst["error"] else ", no error"
    if bench := result["bench"]:
        line += f"\n        {bench['seconds'] * 1e6:.1f} us"
        if reference := bench["reference_seconds"]:
            line += f", reference {reference * 1e6:.1f} us ({reference / bench['seconds']:.2f}x)"
        line += f" for {bench['case']}"
    return line
