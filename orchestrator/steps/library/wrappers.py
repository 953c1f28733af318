"""The check step: refuses a wrapper that declares the entry otherwise than it was built.

A C symbol carries no types, so such a mismatch links without a word and then gives wrong numbers.
"""

import os

from ...base.errors import StepError
from ...cxx.includes import own_headers
from ...cxx.outline import Item, Outline
from ...cxx.signature import Types, guess_signature, read_signature
from ...cxx.tokens import tokenize
from ...export.c.prototypes import prototype, with_interfaces
from ...model.kernel import Kernel
from ...model.signature import Signature
from ...model.steps import CheckArgs
from ..job import Job

# Bytes, like `void`, stand for memory of any type.
_ANY_ELEMENT = ("void", "char", "int8_t")


def check_wrappers(job: Job[CheckArgs]) -> None:
    kernel = with_interfaces(job.args.kernel, job.build)
    # Before the compiler has run, the entry's own types may not be known.
    paths = job.roots.expand_all(kernel.wrappers) if kernel.signature else []
    if problems := [problem for path in paths for problem in _problems_of(job, path, kernel)]:
        raise StepError("\n".join([*problems, "Include the library's header, and delete the declaration"]))
    job.write(job.step.outputs[0], "")


def _problems_of(job: Job[CheckArgs], path: str, kernel: Kernel) -> list[str]:
    assert kernel.signature
    text = job.read(path)
    headers = own_headers(text, os.path.dirname(path), job.roots.expand_all(job.args.search), job.observer)
    wrapper = Outline(tokenize(text))
    flags = [f"-D{name}={value}" for name, value in kernel.defines.items()]
    types = Types([*headers, wrapper], flags, job.args.vendor)
    names = {kernel.entry_macro, *(variant.symbol for variant in kernel.variants)}
    macros_give_linkage = any('"C"' in meaning for meaning in types.meanings.values())
    problems: dict[str, list[str]] = {}
    fitting = set()
    for outline in [wrapper, *headers]:
        may_be_c = path.endswith(".c") or macros_give_linkage or (outline is not wrapper and '"C"' in wrapper.texts)
        for item in (each for each in outline.items if each.kind == "function" and each.name in names):
            if item.defined or not (problem := _mismatch(outline, item, kernel, types, may_be_c)):
                fitting.add(item.name)
                continue
            tokens = outline.tokens
            declared = outline.source.text[tokens[item.start].start : tokens[outline.closing[item.at + 1]].end]
            line = f":{outline.source.line_of(tokens[item.at].start)}:" if outline is wrapper else ", in a header,"
            problems.setdefault(item.name, []).append(
                f"{job.display(path)}{line} declares the entry of {kernel.key} {problem}\n"
                f"  declared: {' '.join(declared.split())}\n"
                f"  built:    {prototype(kernel.signature, kernel.variants[0].symbol)}"
            )
    # Two declarations that differ stand in branches of an #if, as for two targets.
    return [problem for name, own in problems.items() if name not in fitting for problem in own]


def _mismatch(outline: Outline, item: Item, kernel: Kernel, types: Types, may_be_c: bool) -> str | None:
    assert kernel.signature
    if kernel.family and item.name == kernel.entry_macro:
        return f"as one function, but it has variants: look one up with {kernel.find_macro}"
    if not item.c_linkage and not may_be_c:
        return 'without extern "C", so it will be an undefined reference'
    try:
        declared = read_signature(outline, item, types)
    except StepError:  # a macro from a header that we do not read may stand for any number of parameters
        declared = guess_signature(outline, item, types)
        if len(declared.parameters) != len(kernel.signature.parameters):
            return None
    return _difference(declared, kernel.signature)


def _difference(declared: Signature, built: Signature) -> str | None:
    theirs, ours = declared.parameters, built.parameters
    if len(theirs) != len(ours):
        return f"with {len(theirs)} arguments, but it takes {len(ours)}"
    for number, (said, real) in enumerate(zip(theirs, ours, strict=True), 1):
        if not _is_passed_alike(said.type, real.type):
            return f"with {said.declared} as argument {number} ({real.name}), but it takes {real.type}"
    # Ignoring a result is harmless; reading one that is not there is not.
    if declared.returns != "void" and not _is_passed_alike(declared.returns, built.returns):
        return f"as returning {declared.returns}, but it returns {built.returns}"
    return None


def _is_passed_alike(said: str, real: str) -> bool:
    """A type that could not be read is empty."""
    if not said or said.endswith("*") != real.endswith("*"):
        return not said
    kinds = [each.removeprefix("const ").removesuffix(" *").replace("size_t", "int64_t") for each in (said, real)]
    first, second = (kind.removeprefix("u") for kind in kinds)
    return first == second or (said.endswith("*") and (first in _ANY_ELEMENT or second in _ANY_ELEMENT))
