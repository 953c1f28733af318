"""From a `@triton.jit` function to C++ that holds its machine code and has an entry."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterator
from typing import Any

from ...base.code import load
from ...base.errors import KeyedError, StepError
from ...base.files import digest_of
from .. import notices
from ..protocol import AUTOTUNE_CONFIG, METADATA_MARK, Request
from . import compiling
from .arguments import Arguments
from .decorators import Case, Decorated, settings_of
from .description import describe
from .entry import Entry, c_type
from .launches import FormLaunch
from .types import NONE
from .writes import Use

_MOST_FORMS = 64


def _open(function: Any, request: Request) -> tuple[Decorated, list[str]]:
    options = compiling.prepare(os.path.join(os.path.dirname(request.result), "triton"))
    return Decorated(function, request.function or ""), options


def _candidates(kernel: Decorated, request: Request, options: list[str]) -> Iterator[tuple[Any, Arguments, list[Case]]]:
    """Yields the settings of each config that the autotuner could take, with the arguments and cases that it gives."""
    given, wanted = Arguments(kernel.jit, request, options).given, request.keywords.get(AUTOTUNE_CONFIG)
    for config in kernel.configs(given) or [None]:
        if wanted in (None, settings := config and settings_of(config, given)):
            arguments = Arguments(kernel.jit, request, options)
            arguments.complete(kernel.decided(config))
            if cases := kernel.cases(arguments, config):
                yield settings, arguments, cases


def configs_from(function: Any, request: Request) -> list[Any]:
    kernel, options = _open(function, request)
    configs = {json.dumps(each, sort_keys=True): each for each, _, _ in _candidates(kernel, request, options)}
    if not any(configs.values()):
        raise StepError(f"{kernel.name} has no @triton.autotune with configs left open; list candidates in `tune`")
    return list(configs.values())


def source_from(function: Any, request: Request) -> str:
    """Like the autotuner, this passes over a config that fails an assertion or needs too much shared memory."""
    kernel, options = _open(function, request)
    failures: list[StepError] = []
    for _, arguments, cases in _candidates(kernel, request, options):
        try:
            return _source(kernel, arguments, cases)
        except KeyedError:
            raise
        except StepError as failure:
            failures.append(failure)
            notices.ir.clear()
    cause = f"the decorators of {kernel.name} never launch it with these constants"
    none = KeyedError(f"{cause}: a heuristic gives another value, or no config is left. Change them", "codegen_args")
    raise failures[0] if failures else none


def _source(kernel: Decorated, arguments: Arguments, cases: list[Case]) -> str:
    forms = [(case, each) for case in cases for each in _forms_of(arguments, case)]
    if len(forms) > _MOST_FORMS:
        cause = f"these types ask for {len(forms)} forms of {kernel.name}, over the limit of {_MOST_FORMS}"
        raise KeyedError(f"{cause}; give fewer arguments several forms", "arg_types")
    launcher = load(arguments.launch.launcher)(arguments.kernel)
    entry, uses, images = Entry(arguments.kernel, arguments.types, launcher), dict[str, Use](), []
    compiling.declare_types(kernel.jit, arguments.types)
    for case, chosen in forms:
        compiled = compiling.compile_for(kernel.jit, _samples(arguments, case, chosen), arguments.types)
        launch = FormLaunch(arguments, case.values, compiled, entry.size)
        grid = [arguments.filled(each, case.values, "grid", at) for at, each in enumerate(arguments.launch.grid)]
        entry.add_form(chosen, case.needs, grid, launch.binary)
        uses |= {name: Use(*map(max, each, uses.get(name, each))) for name, each in launch.uses.items()}
        images.append(f"// {digest_of(compiled.image)} {grid} {launch.binary[3:]}\n")
        notices.ir.append(compiled.ir)
    c_types = [c_type(kind, name in uses and uses[name].is_written) for name, kind in arguments.types.items()]
    # A tuned winner is held to the text before the launcher, so that has a line for each form.
    source = f"// Triton compiled this kernel. Each form has a digest, a grid and settings:\n{''.join(images)}"
    source += entry.source(c_types).rstrip()
    metadata = describe(arguments, [case.values for case in cases], uses) | {"digest": digest_of(source)}
    metadata["entry"] = {"returns": "int", "types": c_types, "stream": launcher.stream_type, "kernels": []}
    return f"{source}\n\n{METADATA_MARK}{json.dumps(metadata)}\n"


def _forms_of(arguments: Arguments, case: Case) -> Iterator[dict[str, str]]:
    """The most special forms come first, since a call takes the first that fits."""
    choices = [
        [form for form in kind.forms if (form == NONE) == (case.values.get(name, 0) is None)]
        for name, kind in arguments.types.items()
    ]
    return (dict(zip(arguments.types, each)) for each in itertools.product(*choices))


def _samples(arguments: Arguments, case: Case, forms: dict[str, str]) -> dict[str, Any]:
    samples = dict(case.values)
    for name, kind in (each for each in arguments.types.items() if each[0] in samples):
        block = _block_of(arguments, name, case.values) if kind.kind == "descriptor" else []
        samples[name] = compiling.sample_of(kind, forms[name], block)
    return samples


def _block_of(arguments: Arguments, name: str, values: dict[str, Any]) -> list[int]:
    block = [arguments.filled(each, values, "arg_types", name) for each in values[name].block_shape]
    if len(block) != len(arguments.launch.shapes[name]["shape"]) or not all(isinstance(each, int) for each in block):
        fix = 'give it a constant size for each axis of its shape, as in "tensordesc<fp16[BLOCK_M, 64]>"'
        raise KeyedError(f"the descriptor '{name}' has the block {block}; {fix}", "arg_types", name)
    return list(map(int, block))
