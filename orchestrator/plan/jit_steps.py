"""A target's steps for answering TileLang's JIT: the source, its object, and the library that a wheel holds."""

from collections.abc import Iterator

from ..backends.common.backend import vendor_names
from ..backends.common.toolchain import Tools
from ..base.errors import MissingToolchainError
from ..export.c.prototypes import interface_files
from ..export.jit.package import FILES
from ..model.kernel import Kernel, Target
from ..model.steps import BindArgs, JitArgs, LinkArgs, Step
from .context import TargetContext
from .operator_steps import package_folder


def serves_jit(context: TargetContext) -> bool:
    has_functions = any(kernel.spec.function or kernel.spec.saved for kernel in context.kernels)
    return context.wants_jit and has_functions and context.name not in context.project.candidates


def jit_steps(
    context: TargetContext, tools: Tools, target: Target, kernels: list[Kernel], steps: list[Step]
) -> Iterator[Step]:
    """`steps` has the library's."""
    if not target.serves_jit:
        return
    # With `outputs`, a call takes other arguments than the JIT's.
    wanted = {each.model.key for each in context.kernels if not each.spec.source and each.spec.outputs is None}
    chosen = [Kernel(*each[:4], has_lookup=False) for each in kernels if each.key in wanted]
    lowered = [f.lowered for each in chosen for v in each.variants for f in v.files_of_each_arch if f.lowered]
    source, compiled = (f"{target.name}/torch/jit{suffix}" for suffix in (".cpp", ".o"))
    library, *tables = (f"{target.name}/jit/{name}" for name in FILES)
    args, inputs = JitArgs(context.toolchain.jit_source, vendor_names(), chosen), interface_files(*chosen) + lowered
    yield Step("jit", "steps.library.jit:write_jit_files", args, target.library, inputs, [source, *tables])
    flags, missing = ["-std=c++17", "-O2", "-fPIC", "-fvisibility=hidden"], ""
    try:
        flags.append(f"-isystem{package_folder(context, 'tvm_ffi', 'answering the JIT needs')}/include")
    except MissingToolchainError as error:
        missing = str(error)
    binding = BindArgs(context.host_command(tools, *flags), tools.host.identity, "", missing)
    step = Step("bind", "steps.library.operators:compile_source", binding, "jit.cpp", [source], [compiled], name="jit")
    yield step._replace(variables=context.toolchain.variables, optional=bool(missing), env=context.env)
    link = next(each for each in steps if each.id == f"{target.name}/link")
    assert isinstance(link.args, LinkArgs)
    link = link._replace(
        name="jit", subject=f"jit/{FILES[0]}", args=link.args._replace(glue=""), optional=bool(missing)
    )
    yield link._replace(inputs=[compiled, *link.inputs], outputs=[library], code="", digest="", local="")
