"""Has Triton's own JIT compile a kernel for stand-in arguments, so the code is what it makes for real ones."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from ...base.errors import KernelError, KeyedError, StepError
from .types import ANY, MULTIPLE, NONE, ONE, ArgumentType, parse_type
from .writes import Use, uses_of_parameters

OLDEST = (3, 6)
# The JIT takes an integer's type from its value. These are the least multiples of 16 that have each.
_SAMPLES = {"i32": 16, "i64": 2**32, "u64": 2**63}
_INFERRED = (*_SAMPLES, "fp32", "u1")
# A launch takes these keywords as its own, so a parameter of such a name can only be passed by position.
_NO_KEYWORDS = ("grid", "warmup", "stream", "device", "device_type")
_PARAMETER = re.compile(r"\.param [^,)]*?\.[a-z](\d+) [^,)\[]*(?:\[(\d+)\])?")


class Compiled(NamedTuple):
    image: bytes
    metadata: Any
    signature: dict[str, str]  # By name, it has each argument's type as compiled, or else `constexpr`.
    parameter_bytes: list[int]  # These are the sizes of the machine code's parameters.
    uses: list[Use]  # It is empty if the kernel has no Triton IR.
    ir: str


def preload() -> None:
    """Imports and asks what each child would otherwise ask again."""
    for name in (
        "triton",
        "triton.language.extra.cuda",
        "triton.compiler.code_generator",
        "triton.tools.tensor_descriptor",
    ):
        importlib.import_module(name)
    with contextlib.suppress(Exception):  # A child that needs what failed here will say so.
        sys.modules["triton.runtime.cache"].triton_key()
        for capability in (80, 90, 100):
            target = sys.modules["triton.backends.compiler"].GPUTarget("cuda", capability, 32)
            sys.modules["triton.compiler"].make_backend(target).hash()


def prepare(folder: str) -> list[str]:
    """Returns the names of the launch options. Triton gets the empty folder for its cache and its other files."""
    import triton

    if tuple(map(int, re.findall(r"\d+", triton.__version__)[:2])) < OLDEST:
        needed = "{}.{}".format(*OLDEST)
        raise StepError(f"{sys.executable} has Triton {triton.__version__}; install {needed} or later")
    os.makedirs(folder, exist_ok=True)
    triton.knobs.cache.dir, triton.knobs.cache.manager_class, tempfile.tempdir = folder, None, folder
    for name in ("ptxas", "ptxas_blackwell"):  # What a library runs is not traced, and a variable may name another.
        with contextlib.suppress(RuntimeError):
            open(getattr(triton.knobs.nvidia, name).path, "rb").close()
    return [*vars(_backend().parse_options({})), "debug"]


def _backend() -> Any:
    import triton

    return triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())


def drivers_dtype(number: int) -> int:
    """Returns the driver's number for the dtype of a tensor map, which the device numbers otherwise."""
    return int(sys.modules["triton.backends.nvidia.driver"].TMA_DTYPE_DEVICE_TO_HOST[number])


def declare_types(jit: Any, types: dict[str, ArgumentType]) -> None:
    """No Python value has a type such as i16 or fp64. The JIT takes those from annotations, so they are added."""
    for parameter in (each for each in jit.params if each.name in types and not each.annotation_type):
        if types[parameter.name].kind == "scalar" and types[parameter.name].element not in _INFERRED:
            parameter.annotation_type = types[parameter.name].element
    jit.device_caches.clear()


def sample_of(kind: ArgumentType, form: str, block: list[int]) -> Any:
    """Returns an argument that the JIT puts in that form."""
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor

    if form == NONE:
        return None
    if kind.is_integer:
        return 1 if form == ONE else _SAMPLES.get(kind.element, 16) + (form == ANY)
    if kind.kind == "scalar":
        return True if kind.element == "u1" else 0.5
    dtype = tl.str_to_ty(kind.element, None)
    tensor = SimpleNamespace(dtype=dtype, data_ptr=lambda: 16 if form == MULTIPLE else 8)
    if kind.kind == "pointer":
        return tensor
    descriptor = object.__new__(TensorDescriptor)  # Its constructor's checks need a real tensor.
    vars(descriptor).update(base=tensor, shape=block, strides=block, block_shape=block, padding=kind.padding)
    return descriptor


def compile_for(jit: Any, values: dict[str, Any], types: dict[str, ArgumentType]) -> Compiled:
    import triton

    for hook in jit.pre_run_hooks:
        raise StepError(f"{jit.__name__} has a hook that runs before each launch, {hook!r}, which a C entry cannot run")
    # Line information names this machine's folders. Triton's own switch for it can change the instructions too.
    if "TRITON_DISABLE_LINE_INFO" not in os.environ:
        given = values.get("ptx_options") or triton.knobs.nvidia.ptxas_options
        values = values | {"ptx_options": " ".join(filter(None, [given, "-suppress-debug-info"]))}
    last = max((at + 1 for at, name in enumerate(jit.arg_names) if name in _NO_KEYWORDS), default=0)
    keywords = {name: each for name, each in values.items() if name not in jit.arg_names[:last]}
    try:
        with _without_importing_torch():
            kernel = jit.run(*map(values.get, jit.arg_names[:last]), grid=None, warmup=True, **keywords)
    except triton.CompilationError as error:
        raise _located(error) from None
    signature = kernel.src.signature
    for name, kind in types.items():
        compiled = str(signature.get(name, "constexpr"))
        if (
            kind.kind != "descriptor"
            and compiled != "constexpr"
            and parse_type(compiled.replace("*k", "*"))[:2] != kind[:2]
        ):
            raise KeyedError(f"{jit.__name__} declares '{name}' as {compiled}; give it that type", "arg_types", name)
    code = kernel.asm["ptx"]
    declared = code[code.index(f".entry {kernel.metadata.name}(") :].partition(")")[0]
    sizes = [int(bits) // 8 * int(count or 1) for bits, count in _PARAMETER.findall(declared)]
    return Compiled(kernel.asm["cubin"], kernel.metadata, signature, sizes, *_read_ir(kernel))


@contextlib.contextmanager
def _without_importing_torch() -> Iterator[None]:
    """Triton 3.6 imports torch if it can, only to know a tensor by its type. That takes as long as ten kernels."""

    def find_spec(name: str, *_: Any) -> None:
        if name == "torch":
            raise ModuleNotFoundError(name=name)

    finder: Any = SimpleNamespace(find_spec=find_spec)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def _read_ir(kernel: Any) -> tuple[list[Use], str]:
    from triton._C.libtriton import ir

    path = next((each for name, each in kernel.metadata_group.items() if name.endswith(".ttir")), None)
    if path is None:
        return [], ""
    context = ir.context()
    ir.load_dialects(context)
    _backend().load_dialects(context)
    module = ir.parse_mlir_module(path, context)
    return uses_of_parameters(module, module.get_entry_func_name()), module.str_nodebug()


def _located(error: Any) -> KernelError:
    """Triton counts lines from the start of a function, and has an error for each call on the way."""
    kind = sys.modules["triton"].JITFunction
    functions = {each.src: each for each in gc.get_objects() if issubclass(type(each), kind)}
    places, cause = [], ""
    while error is not None:
        function = functions.get(getattr(error, "src", None))
        if function is not None and hasattr(error.node, "lineno"):
            decorators = next(at for at, line in enumerate(function.raw_src) if line.lstrip().startswith("def "))
            line = function.starting_line_number + decorators + error.node.lineno - 1
            places += [f"{function.fn.__code__.co_filename}:{line}"] * (not function.__module__.startswith("triton."))
        cause = getattr(error, "error_message", f"{type(error).__name__}: {error}") or cause
        error = error.__cause__
    return KernelError(str(cause or "a tl.static_assert failed"), places[-1:])
