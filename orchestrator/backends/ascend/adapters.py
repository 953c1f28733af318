"""Changes to an Ascend source before it is renamed. Each returns the text and the entry's name."""

import re

from ...base.errors import StepError, UnjudgeableError
from ...cxx.outline import Outline
from ...cxx.signature import Types, read_signature, split_parameters
from ...cxx.skimming import skim
from ...cxx.tokens import Edit, apply_edits, tokenize
from ...model.signature import VendorNames
from ...model.steps import RenameArgs

_LAUNCHER = "orchestrator_launch"
_CORE_GUARD = re.compile(r"__DAV_C(220|310)_(VEC|CUBE)__|__DAV_(VEC|CUBE)__")


def for_npu(text: str, args: RenameArgs) -> tuple[str, str]:
    """Refuses a source for another chip, and gives a bare device kernel a launcher."""
    settings = args.adapter_settings
    guards = {match[1] for match in _CORE_GUARD.finditer(text) if match[1]}
    if guards and settings["chip"] not in guards:
        raise StepError(
            f"its code is guarded by __DAV_C{min(guards)}_*__, so for arch {settings['arch']} it would compile to an "
            "empty kernel. Generate it for this `arch` (TL_PLATFORM says which), or build it for another target"
        )
    return _with_launcher(text, args.entry, args.vendor)


def for_simulator(text: str, args: RenameArgs) -> tuple[str, str]:
    """Each launch becomes a loop over blocks and sub-blocks, on the calling thread."""
    text, entry = for_npu(text, args)
    source, settings = tokenize(text), args.adapter_settings
    words = {token.text for token in source.code}
    conditions = " ".join(token.text for directive in source.directives for token in directive.tokens)
    cores = {match[2] or match[3] for match in _CORE_GUARD.finditer(conditions)}
    if settings["core"]:
        cores = {"CUBE" if settings["core"] == "aic" else "VEC"}
    if len(cores) > 1:
        raise UnjudgeableError(
            "it has both cube and vector code, which the simulator cannot run together. Set `core` to run one"
        )
    if "bfloat16_t" in words:
        raise UnjudgeableError("the simulator computes bfloat16 as if it were float16; check it with another dtype")
    core = cores.pop() if cores else "VEC"
    # A kernel that never asks for its sub-block would do all its work twice, which is wrong if it works in place.
    sub_blocks = 2 if core == "VEC" and "get_subblockid" in words else 1
    prelude = f"#define __DAV_C{settings['chip']}_{core}__\n#include <orchestrator_pto_sim.h>\n#line 1\n"
    return prelude + apply_edits(text, _launches_as_loops(Outline(source), sub_blocks)), entry


def _with_launcher(text: str, entry: str, vendor: VendorNames) -> tuple[str, str]:
    outline = Outline(skim(text))
    kernel = next((f for f in outline.definitions("function") if f.name == entry and "__global__" in f.words), None)
    if kernel is None:
        return text, entry
    declared = split_parameters(outline.texts[kernel.at + 2 : outline.closing[kernel.at + 1]])
    parameters = read_signature(outline, kernel, Types([outline], [], vendor)).parameters
    ours, passed = [], []
    for words, parameter in zip(declared, parameters, strict=True):
        ours.append(f"{parameter.type} {parameter.name}")
        # The cast adds the address space, and the element types that C lacks.
        device_type = " ".join(words[:-1] if words[-1] == parameter.name else words)
        passed.append(f"({device_type}){parameter.name}" if parameter.kind == "pointer" else parameter.name)
    launcher = (
        f'\nextern "C" void {_LAUNCHER}({", ".join([*ours, "void *stream"])}) {{\n'
        f"  {entry}<<<1, nullptr, stream>>>({', '.join(passed)});\n}}\n"
    )
    return text + launcher, _LAUNCHER


def _launches_as_loops(outline: Outline, sub_blocks: int) -> list[Edit]:
    edits: list[Edit] = []
    tokens, texts, source = outline.tokens, outline.texts, outline.source.text
    for opening in (index for index, word in enumerate(texts) if word == "<<<"):
        blocks_end = closing = opening + 1
        while outline.text(closing) not in (">>>", ""):
            closing = outline.after(closing)
        while blocks_end < closing and texts[blocks_end] != ",":
            blocks_end = outline.after(blocks_end)
        if outline.text(closing + 1) != "(":
            raise StepError(f"cannot read the launch on line {outline.source.line_of(tokens[opening].start)}")
        start = tokens[_callee_start(texts, opening)].start
        blocks = " ".join(texts[opening + 1 : blocks_end])
        configuration = (tokens[opening].start, tokens[closing].end)
        end = tokens[outline.closing[closing + 1]].end
        edits += [
            (start, start, f"::orchestrator_pto_sim::launch(({blocks}), {sub_blocks}, [&] {{ "),
            (*configuration, "\n" * source.count("\n", *configuration)),
            (end, end, "; })"),
        ]
    return edits


def _callee_start(texts: list[str], opening: int) -> int:
    """Back from `<<<` over template arguments and a qualified name."""
    index, depth = opening - 1, 0
    while index > 0 and (depth or texts[index] == ">"):
        depth += (texts[index] == ">") - (texts[index] == "<")
        index -= 1
    while index > 1 and texts[index - 1] == "::" and texts[index - 2].isidentifier():
        index -= 2
    return index
