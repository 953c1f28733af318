"""What any of the user's Python is given for one target. It is the same for all, so that one warm server serves it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..backends.common import interpreter
from ..backends.common.backend import all_backends
from ..base.roots import literal
from ..base.typed_json import dumps
from ..generator.languages import language_of
from ..manifest.families.arguments import Filler, command_line, function_arguments
from ..manifest.families.launches import types_and_launch
from ..manifest.kernels import ResolvedKernel, placeholders
from ..manifest.keys import KernelSpec
from ..model.steps import CodegenArgs, Step
from .setting import TargetSetting

if TYPE_CHECKING:
    from ..steps.codegen.declarations import Question


def generator_variables(args: CodegenArgs) -> list[str]:
    """Returns those that compiled code reads, where no trace can see it."""
    return [*language_of(args.launch).variables, *interpreter.VARIABLES]


def call_of(context: TargetSetting, kernel: ResolvedKernel, filler: Filler) -> dict[str, Any]:
    """Returns the fields of CodegenArgs that differ between a kernel's variants and their candidates."""
    spec = kernel.spec
    written = spec.codegen_args
    arguments, keywords = function_arguments(written, filler) if spec.function else (command_line(written, filler), {})
    types, launch = types_and_launch(spec, filler, context.toolchain.lowering().binary_launcher if spec.grid else "")
    types = {name: kind for name, kind in kernel.row_types.items() if name in keywords} | types
    keywords, types = dict(sorted(keywords.items())), dict(sorted(types.items()))
    return {"arguments": arguments, "keywords": keywords, "arg_types": types, "launch": launch}


def generator_args(context: TargetSetting, shorten: Callable[[str], str], spec: KernelSpec, folder: str) -> CodegenArgs:
    """The caller adds what is to run in that folder, and its arguments."""
    chip = context.target.spec.chip.model_dump(exclude_none=True) if context.target.spec.chip else {}
    return CodegenArgs(
        *(None, None, None, [], {}),
        arg_types={},
        cwd=shorten(folder),
        python="${python}",
        interpreter=context.interpreter.version if context.interpreter else None,
        python_path=[shorten(folder) for folder in context.python_path],
        import_env=context.toolchain.import_env(),
        step_env={f"ORCHESTRATOR_{name.upper()}": value.text for name, value in placeholders(context.target).items()},
        lowering=dumps(context.toolchain.lowering()._replace(sizes=spec.sizes or None, serves_jit=context.wants_jit)),
        pass_configs={},
        device_files=[path for backend in all_backends() for path in backend.device_files],
        device_modules=[path for backend in all_backends() for path in backend.device_modules],
        stand_ins=[backend.stand_in for backend in all_backends() if backend.stand_in],
        chip=chip | {"arch": context.toolchain.arch, "device": context.toolchain.device},
        timeout=spec.timeout,
        warm=spec.warm,
        tuned=None,
        compile_args=spec.compile_args.model_dump() if spec.compile_args else None,
        launch=None,
    )


def question_about(context: TargetSetting, kind: str, kernel: str, args: CodegenArgs, depends: list[str]) -> Question:
    """Returns a question that the user's Python answers outside any step of the plan."""
    from ..steps.codegen.declarations import Question

    assert context.interpreter
    step = Step(kind, "steps.codegen.declarations:answer", args, kernel, [], ["declared.json"], kernel)
    step = step._replace(target=context.name, env=context.env, variables=generator_variables(args))
    roots = context.checkout | {"python": context.interpreter.path}
    return Question(step._replace(depends=list(map(literal, depends))), roots)
