"""The commands that tell about a project: `list`, `show`, `validate`, `explain` and `doctor`."""

import argparse
import json
import os
import shlex
import sys
from collections import Counter
from collections.abc import Iterator

from ...base.errors import StepError, UsageError, abridge, suggest
from ...base.files import read_bytes, text_if_there
from ...base.roots import Roots
from ...driver.build.builder import Builder, Options
from ...driver.build.plans import choose_targets, summarise
from ...driver.doctor import examine
from ...driver.explain import NOT_BUILT, Verdict
from ...driver.explain import explain as explain_steps
from ...driver.view import View
from ...export.c.prototypes import prototype
from ...model.kernel import Files, Kernel, Target, Variant, unit_file
from ...model.registry import FORMAT
from ...model.selector import Selector
from ...model.steps import CodegenArgs
from ...steps.codegen.generate import typed_command
from ...steps.report import describe_failure, ninja_command
from ..display.families import by_family, count, parameter_lines, tally
from ..parser import workspace_of


def _warn_about_the_manifest(view: View) -> None:
    for warning in dict.fromkeys(warning for target in view.targets.values() for warning in target.warnings):
        print(f"warning: {warning}", file=sys.stderr)


def list_kernels(parsed: argparse.Namespace) -> None:
    view = View(workspace_of(parsed), parsed.kernels)
    for name, reason in view.unread.items():
        print(f"warning: {name} has families that cannot be listed here: {reason}", file=sys.stderr)
    _warn_about_the_manifest(view)
    registries = {name: view.registry(name) for name in view.targets}
    if parsed.json:
        documents = {name: registry.document() for name, registry in registries.items()}
        print(json.dumps({"format": FORMAT, "targets": documents}, indent=1))
        return
    for target, kernels, *_ in registries.values():
        print(f"{target.name} ({' '.join(filter(None, [target.toolchain, target.arch]))})")
        for kernel in kernels:
            symbol = f"(*{kernel.stem}_fn)" if kernel.family else kernel.variants[0].symbol
            symbol = f"func_id_{kernel.func_id}" if kernel.device_only else symbol
            entry = prototype(kernel.signature, symbol) if kernel.signature else f"{symbol} (not built yet)"
            print(
                f"  {kernel.key}  {kernel.place}{_only_for(target, kernel.variants)}"
                + f"\n    {entry}" * kernel.has_lookup
            )
            if kernel.is_looked_up:
                print(f"    {kernel.stem}_find({', '.join(key.name for key in kernel.dispatch)})")
            if kernel.family:
                lines = [f"{each.symbol}  {each.description}{_only_for(target, [each])}" for each in kernel.variants]
                if by_family(parsed) and len(lines) > 1:
                    lines = [f"{len(lines)} variants, such as {kernel.variants[0].symbol}", *parameter_lines(kernel)]
                print(*(f"      {line}" for line in lines), sep="\n")


def show(parsed: argparse.Namespace) -> None:
    view = View(workspace_of(parsed), [parsed.kernel])
    target, kernel, variant = view.one_variant()
    files = _files_for(parsed.arch, view.targets[target].plan.target, kernel, variant)
    if parsed.view == "commands":
        for each in [files] if parsed.arch else variant.archs.values() or [files]:
            _show_commands(view, target, each)
        return
    if len(variant.archs) > 1 and not parsed.arch:
        first, *others = variant.archs
        print(f"note: this is for {first}; --arch shows {' or '.join(others)}", file=sys.stderr)
    file = getattr(files, "source" if parsed.view == "renamed" else parsed.view)
    if not file:
        raise UsageError(f"'{kernel.key}' is hand-written, so nothing is lowered for it; use --renamed")
    # What is shown must be what a build would use, so bring it up to date first.
    workspace = view.workspace._replace(targets=(target,))
    until = "rename" if parsed.view == "renamed" else "codegen"
    with Builder(workspace, Options((Selector(kernel.key, variant.key),), until, aside=True)) as builder:
        outcome = builder.build()
    for event in outcome.failures:
        raise StepError(describe_failure(event, workspace.build, outcome.steps[event.id]))
    content = read_bytes(os.path.join(workspace.build, file))
    if not content:
        raise UsageError(f"'{kernel.key}' has no IR, since its generator lowers nothing with TileLang; use --lowered")
    sys.stdout.buffer.write(content if content.endswith(b"\n") else content + b"\n")


def _files_for(arch: str | None, target: Target, kernel: Kernel, variant: Variant) -> Files:
    built = variant.archs or {target.arch or "": variant.files}
    if arch and arch not in built:
        hint = suggest(arch, built) if target.arch else f"the target {target.name} has no `arch`"
        raise UsageError(f"{variant.label(kernel.key)} is not built for '{arch}'; {hint}")
    return built[arch] if arch else variant.files


def _only_for(target: Target, variants: list[Variant]) -> str:
    archs = [arch for arch in target.archs if any(arch in variant.archs for variant in variants)]
    return f"  (only {', '.join(archs)})" if len(archs) < len(target.archs) else ""


def _show_commands(view: View, target: str, files: Files) -> None:
    planned, build = view.targets[target], view.workspace.build
    for step in view.steps(target):
        if isinstance(step.args, CodegenArgs) and files.ir in step.outputs:
            command = typed_command(step, step.args, Roots(planned.plan.roots)) or ninja_command(build, step)
            print(f"# {step.label}\n{command}")
    for entry in planned.compile_commands:
        if entry.file == os.path.join(build, files.source):
            compiled = unit_file(entry.file) if _has_unit(view, target, files) else entry.file
            words = [compiled if word == entry.file else word for word in entry.arguments]
            print(f"# {target}: compile (a build may batch it with others, and adds a JIT kernel's own flags)")
            print(f"cd {shlex.quote(entry.directory)} && {shlex.join(words)}")
    if planned.missing_compiler:
        print(f"# {target}: no compile command, since {planned.missing_compiler}")


def _has_unit(view: View, target: str, files: Files) -> bool:
    """Returns whether the compiler gets the source with our questions: see cxx/unit.py.

    Only a generator's output tells.
    """
    if files.lowered:
        return bool(text_if_there(view.workspace.build, unit_file(files.source)))
    return view.targets[target].context.toolchain.hides_symbols


def validate(parsed: argparse.Namespace) -> None:
    view = View(workspace_of(parsed))
    for name, target in view.targets.items():
        kernels = target.plan.kernels
        missing = target.missing_compiler or target.missing_generator
        size = f"{count(len(kernels), 'kernel')}, {count(sum(len(k.variants) for k in kernels), 'variant')}"
        print(f"{name}: {size}" + (f"; cannot be built here: {missing}" if missing else ""))
    _warn_about_the_manifest(view)
    print(f"{os.path.basename(view.workspace.manifest)} is valid")


def explain(parsed: argparse.Namespace) -> None:
    view = View(workspace_of(parsed), parsed.kernels)
    summaries = [summarise(view.workspace, target) for target in view.targets.values()]
    # Where a build would only say that a compiler is missing, there is still the part before it to explain.
    lacking = {each.name: each.missing_compiler for each in summaries if each.missing_compiler and each.variants}
    has_no_build = lacking and (
        view.workspace.targets or all(each.missing(None) or not each.variants for each in summaries)
    )
    is_partial = has_no_build and parsed.until not in ("codegen", "rename")
    built, skipped = choose_targets(view.workspace, summaries, "rename" if is_partial else parsed.until)
    verdicts = []
    for name in (summary.name for summary in built):
        until = "rename" if is_partial and name in lacking else parsed.until
        verdicts += explain_steps(view.steps(name, until), view.survey, view.project)
        if until != parsed.until:
            skipped[name] = f"all after the rename step, since {lacking[name]}"
    if parsed.json:
        steps = [{"id": v.step.id, "label": v.step.label, "certain": v.certain, "causes": v.causes} for v in verdicts]
        print(json.dumps({"steps": steps, "skipped": skipped}, indent=1))
        return
    for line in _by_family(verdicts) if by_family(parsed) else map(_describe, verdicts):
        print(line)
    for name, reason in skipped.items():
        print(f"skipped {name}: {reason}")
    certain = sum(verdict.certain for verdict in verdicts)
    maybe = f", and {len(verdicts) - certain} more may" if certain < len(verdicts) else ""
    print(f"{count(certain, 'step')} would run{maybe}" if verdicts else "up to date: no step would run")


def _describe(verdict: Verdict) -> str:
    return f"{verdict.step.label}: {abridge(verdict.causes, 3)}"


def _by_family(verdicts: list[Verdict]) -> Iterator[str]:
    families: dict[tuple[str, str], list[Verdict]] = {}
    for verdict in verdicts:
        families.setdefault((verdict.step.target, verdict.step.kernel), []).append(verdict)
    for (target, kernel), found in families.items():
        if len({key for verdict in found for key in verdict.step.variants}) < 2:
            yield from map(_describe, found)
            continue
        for is_unbuilt in (False, True):
            certain = [each for each in found if each.certain and (each.causes == [NOT_BUILT]) == is_unbuilt]
            causes = [cause for cause, _ in Counter(cause for each in certain for cause in each.causes).most_common()]
            if certain:
                yield f"{target}: {kernel}: {tally(each.step.kind for each in certain)}: {abridge(causes, 3)}"
        if later := [each.step.kind for each in found if not each.certain]:
            yield f"{target}: {kernel}: {tally(later)}: if what they read then differs"


def doctor(parsed: argparse.Namespace) -> int:
    workspace = workspace_of(parsed)
    findings = examine(workspace)
    ready = [name for name, found in findings.items() if all(finding.ok for finding in found)]
    for name, found in findings.items():
        print(f"{name}: {'ready' if name in ready else 'cannot be built'}")
        for finding in found:
            print(f"  {'ok' if finding.ok else 'MISSING':8}{finding.subject:10}{finding.text}")
    # As for `build`: a missing toolchain is an error only for a target that was named, or if none is left.
    return 2 if not ready or (workspace.targets and len(ready) < len(findings)) else 0
