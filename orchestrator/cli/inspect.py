"""`list`, `show` and `validate`."""

from __future__ import annotations

import argparse
import json
import os
import sys

from ..driver.build import Builder, Options
from ..driver.view import View
from ..errors import StepError, UsageError
from ..export.prototypes import prototype
from ..export.registry import FORMAT
from ..steps.codegen import typed_command
from ..steps.files import read_bytes
from ..steps.report import describe_failure, ninja_command
from ..steps.roots import Roots
from .parser import request_of
from .progress import count


def list_kernels(parsed: argparse.Namespace) -> None:
    view = View(request_of(parsed), parsed.kernels)
    registries = {name: view.registry(name) for name in view.targets}
    if parsed.json:
        print(json.dumps({"format": FORMAT, "targets": registries}, indent=1))
        return
    for name, registry in registries.items():
        print(f"{name} ({' '.join(filter(None, [registry['toolchain'], registry['arch']]))})")
        for planned in view.kernels(name):
            kernel = registry["kernels"][planned["key"]]
            symbol = f"(*{planned['stem']}_fn)" if kernel["family"] else kernel["variants"][0]["symbol"]
            symbol = symbol or f"func_id_{kernel['func_id']}"
            entry = prototype(kernel["signature"], symbol) if kernel["signature"] else f"{symbol} (not built yet)"
            print(f"  {planned['key']}  {planned['place']}\n    {entry}")
            if kernel["family"]:
                print(f"    {kernel['find_symbol']}({', '.join(key['name'] for key in kernel['dispatch'])})")
                for variant in planned["variants"]:
                    print(f"      {variant['stem']}_call  {variant['description']}")


def show(parsed: argparse.Namespace) -> None:
    view = View(request_of(parsed), [parsed.kernel])
    target, kernel, variant = view.one_variant()
    if parsed.view == "commands":
        _show_commands(view, target, variant["files"]["source"])
        return
    file = variant["files"].get("source" if parsed.view == "renamed" else parsed.view)
    if file is None:
        raise UsageError(f"'{kernel['key']}' is hand-written, so nothing is lowered for it; use --renamed")
    # What is shown must be what a build would use, so bring it up to date first.
    request = view.request._replace(targets=(target,))
    until = "rename" if parsed.view == "renamed" else "codegen"
    with Builder(request, Options((f"{kernel['key']}:{variant['key']}",), until, aside=True)) as builder:
        outcome = builder.build()
    for event in outcome.failures:
        raise StepError(describe_failure(event, request.build, outcome.steps[event["id"]]).removeprefix("error: "))
    content = read_bytes(os.path.join(request.build, file))
    if not content:
        raise UsageError(
            f"'{kernel['key']}' has no IR: only a `function`, or a script that calls orchestrator.lower, has"
        )
    sys.stdout.buffer.write(content if content.endswith(b"\n") else content + b"\n")


def _show_commands(view: View, target: str, source: str) -> None:
    import shlex

    planned, build = view.targets[target], view.request.build
    for step in view.steps(target):
        if step["kind"] == "codegen" and source.removesuffix(os.path.splitext(source)[1]) + ".tir" in step["outputs"]:
            command = typed_command(step, Roots(planned.plan["roots"])) or ninja_command(build, step)
            print(f"# {step['label']}\n{command}")
    for entry in planned.compile_commands:
        if entry["file"] == os.path.join(build, source):
            print(f"# {target}: compile (a build may batch it with others, and adds a JIT kernel's own flags)")
            print(f"cd {shlex.quote(entry['directory'])} && {shlex.join(entry['arguments'])}")
    if planned.missing_compiler:
        print(f"# {target}: no compile command, since {planned.missing_compiler}")


def validate(parsed: argparse.Namespace) -> None:
    view = View(request_of(parsed))
    for name, target in view.targets.items():
        kernels = target.plan["kernels"]
        missing = target.missing_compiler or target.missing_generator
        size = f"{count(len(kernels), 'kernel')}, {count(sum(len(k['variants']) for k in kernels), 'variant')}"
        print(f"{name}: {size}" + (f"; cannot be built here: {missing}" if missing else ""))
    print(f"{os.path.basename(view.request.manifest)} is valid")
