"""The check step: compares what wrappers declare with the entry that was built.

A C symbol carries no types, so such a mismatch links without a word and then gives wrong numbers.
"""

import os
from collections.abc import Iterator

from ..base.errors import StepError
from ..cxx.includes import own_headers
from ..cxx.outline import Item, Outline
from ..cxx.signature import Types, read_signature
from ..cxx.tokens import tokenize
from ..export.prototypes import prototype, with_interfaces
from ..model.kernel import Kernel
from ..model.signature import Signature
from ..model.steps import CheckArgs
from .job import Job


def check_wrappers(job: Job[CheckArgs]) -> None:
    kernel = with_interfaces(job.args.kernel, job.build)
    if kernel.signature is None:  # only the compiler knows its types
        return job.write(job.step.outputs[0], "")
    flags = [f"-D{name}={value}" for name, value in kernel.defines.items()]
    for path in job.roots.expand_all(kernel.wrappers):
        text = job.read(path)
        headers = own_headers(text, os.path.dirname(path), job.roots.expand_all(job.args.search), job.observer)
        wrapper = Outline(tokenize(text))
        types = Types([*headers, wrapper], flags, job.args.vendor)
        for outline in [wrapper, *headers]:
            for item, problem in _mismatches(outline, kernel, kernel.signature, types):
                tokens = outline.tokens
                declared = outline.source.text[tokens[item.start].start : tokens[outline.closing[item.at + 1]].end]
                line = f":{outline.source.line_of(tokens[item.at].start)}:" if outline is wrapper else ", in a header,"
                job.warnings.append(
                    f"{job.display(path)}{line} declares the entry of {kernel.key} {problem}\n"
                    f"  declared: {' '.join(declared.split())}\n"
                    f"  built:    {prototype(kernel.signature, kernel.variants[0].symbol)}"
                )
    job.write(job.step.outputs[0], "".join(f"{warning}\n" for warning in job.warnings))


def _mismatches(outline: Outline, kernel: Kernel, built: Signature, types: Types) -> Iterator[tuple[Item, str]]:
    names = {kernel.entry_macro, *(variant.symbol for variant in kernel.variants)}
    for item in outline.items:
        if item.kind != "function" or item.defined or item.name not in names:
            continue
        if kernel.family and item.name == kernel.entry_macro:
            yield item, f"as one function, but it has variants: look one up with {kernel.find_macro}"
        elif not item.c_linkage:
            yield item, 'without extern "C", so it will be an undefined reference'
        else:
            try:
                difference = _difference(read_signature(outline, item, types), built)
            except StepError:
                continue  # a type from a header that we do not read; only the compiler knows it
            if difference:
                yield item, difference


def _difference(declared: Signature, built: Signature) -> str | None:
    theirs, ours = declared.parameters, built.parameters
    if len(theirs) != len(ours):
        return f"with {len(theirs)} arguments, but it takes {len(ours)}"
    for number, (said, real) in enumerate(zip(theirs, ours, strict=True), 1):
        if _passed_as(said.type) != _passed_as(real.type):
            return f"with {said.declared} as argument {number} ({real.name}), but it takes {real.type}"
    # Ignoring a result is harmless; reading one that is not there is not.
    if declared.returns != "void" and _passed_as(declared.returns) != _passed_as(built.returns):
        return f"as returning {declared.returns}, but it returns {built.returns}"
    return None


def _passed_as(c_type: str) -> str:
    return "pointer" if c_type.endswith("*") else c_type.replace("size_t", "int64_t").removeprefix("u")
