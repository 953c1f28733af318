"""The manifest's keys. Validation, the JSON Schema and the reference page all come from here."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SkipValidation

from . import fields as f
from .text.nodes import plain

DISPATCH_MODES = ("exact", "at_least", "at_most", "clamp")
Mode = Literal["exact", "at_least", "at_most", "clamp"]
ARGUMENT_KINDS = ("dynamic", "dtype", "torch_dtype", "tuple", "any")


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Range(Model):
    """Evenly spaced values, both ends included."""

    first: f.Number = Field(alias="from", description="The first value.")
    to: f.Number = Field(description="The last value, if a step lands on it.")
    step: f.Number = Field(1, description="The distance between values.")


# variants.py checks these as it expands them, where it can point at the very value.
Matrix = dict[str, Range | list[Any] | str | float | bool]
Assignment = dict[str, Any]


class Chip(Model):
    """What `arch` does not tell a generator that asks about the device."""

    cores: f.Count | None = Field(None, description="Multiprocessors; on Ascend, cube cores.")
    name: f.Text | None = Field(None, description="As its driver gives it.")
    memory: f.Count | None = Field(None, description="In bytes.")
    l2_cache: f.Count | None = Field(None, description="In bytes.")
    shared_memory: f.Count | None = Field(None, description="Bytes for each multiprocessor. Default: by `arch`.")


class Shape(Model):
    """One pointer of a Triton kernel or a hand-written entry. A list alone is its `shape`."""

    shape: list[f.SizeExpression] = Field(description="Numbers, names, or expressions such as `n * 2 + 1`.")
    strides: list[f.SizeExpression] = Field([], description="In elements, like `shape`. Default: it is contiguous.")
    dtype: f.Text = Field("", description="As torch names it, or `{parameter}`. Default: the pointer's own.")


class Torch(Model):
    """What a wheel offers. It needs at least one of the two keys."""

    namespace: f.Namespace | None = Field(
        None, description="Makes each kernel an operator in `torch.ops.<namespace>`, and names the wheel's package."
    )
    jit: f.Flag = Field(False, description="Makes the installed wheel answer TileLang's JIT.")


class CompileArgs(Model):
    """What the program gives `tilelang.compile` with the function's result. It replaces a decorator's options."""

    out_idx: list[f.Integer] = Field([], description="The positions of the tensors that a call allocates.")
    pass_configs: dict[str, f.Data] = Field({}, description="TileLang's pass options.")
    compile_flags: list[f.Word] = Field([], description="Flags for the compiler. Paths start at this file's folder.")


class Target(Model):
    """One library to build: a toolchain and its settings."""

    toolchain: f.Text = Field(description="What compiles the kernels.")
    arch: f.Archs | None = Field(
        None,
        description="`sm_80`, `sm_90a`, ..., or a list of them for one library that serves several GPUs; "
        "`a2`, `a3` or `a5` for Ascend. Never read from this machine's device.",
    )
    chip: Chip | None = Field(
        None, description="For generators that ask about the device: `{cores: 132}`, or `{sm_80: {cores: 108}, ...}`."
    )
    compiler: f.PathText | None = Field(
        None, description="A path or a command name. Default: found as the toolchain's users expect, such as by `CXX`."
    )
    python: f.PathText | None = Field(
        None, description="The interpreter for generators; it need not have this package. Default: the one running."
    )
    flags: f.Words = Field([], description="Added to each compile.")
    include_dirs: f.Paths = Field([], description="Added to each compile, and exported.")
    env: dict[f.VariableName, f.Word] = Field({}, description="Variables for compilers and generators.")
    link_libraries: f.Paths = Field([], description="Added for consumers: names, paths or linker arguments.")
    cuda_runtime: Annotated[Literal["static", "shared"], BeforeValidator(plain)] = Field(
        "static", description="Which CUDA runtime consumers link; `shared` suits a program that also links torch."
    )
    ar: f.PathText | None = Field(None, description="Default: the one that goes with the compiler.")
    ld: f.PathText | None = Field(None, description="Default: the one that goes with the compiler.")
    objcopy: f.PathText | None = Field(None, description="Default: the one that goes with the compiler.")
    symbol_prefix: f.Prefix | None = Field(None, description="Replaces the top-level `symbol_prefix` for this target.")
    batch: f.Count | None = Field(None, description="Most variants in one compiler call; `1` turns batching off.")
    record: f.Flag = Field(False, description="Lets `orchestrate record` see what a program asks of the C lookups.")


class KernelKeys(Model):
    """A kernel's keys, any of which a target may override."""

    script: f.PathText | None = Field(
        None, description="A Python file. Give one of `script`, `module`, `source` and `saved`."
    )
    module: f.DottedName | None = Field(None, description="An importable module, run as `python -m` would run it.")
    source: f.SomePaths | None = Field(
        None, description="A hand-written source file, or a list of files that are linked together. A `.c` file is C."
    )
    saved: f.PathText | None = Field(
        None, description="A folder of functions that `orchestrate record` saved whole. Each file is a variant."
    )
    function: f.DottedName | None = Field(
        None,
        description="Call this (`name` or `Class.method`) instead of running the script or module. "
        "It returns a `T.prim_func` or source text, or is `@tilelang.jit` or `@triton.jit`.",
    )
    codegen_args: Annotated[SkipValidation[list[Any] | dict[str, Any] | str | None], BeforeValidator(f.split_words)] = (
        Field(
            None,
            description="A list, passed as typed, or a mapping: keyword arguments for a `function`, else "
            "`--name value` (`_` becomes `-`, `true` a bare flag, `false` nothing).",
        )
    )
    compile_args: CompileArgs | None = Field(
        None, description="For a `function` whose result the program passes to `tilelang.compile`: that call's options."
    )
    arg_types: dict[f.Text, f.ArgumentType] = Field(
        {},
        description="How to pass a `function` an argument whose annotation does not say: `dtype`, `torch_dtype`, "
        "`tuple`, or `dynamic`, which needs no value. `any`, for any kind of kernel, allows a parameter to have values "
        'of several types. For a Triton kernel, also the type of each run-time argument, such as `"*fp16"` or `i32`.',
    )
    grid: f.Grid | None = Field(
        None, description='For a Triton kernel: one to three size expressions, as in `["cdiv(n, BLOCK)"]`.'
    )
    shapes: dict[f.Text, Annotated[Shape, BeforeValidator(f.as_shape), f.SHAPE_SCHEMA]] = Field(
        {},
        description="The shape of each pointer of a Triton kernel or a hand-written entry, as in "
        "`{x: [m, k], out: [m]}`; or "
        "`{shape: [m], dtype: float16}` for a pointer to bytes. Calls are then checked, and can allocate `outputs`.",
    )
    sizes: f.Names = Field(
        [],
        description="The order in which the entry takes its run-time sizes. Default: as its tensors first show them.",
    )
    read_from: dict[f.Text, f.Reading] = Field(
        {},
        description="Parameters that an operator takes from its tensors where the function does not show it, as in "
        '`{tokens: "x.shape[0]", dtype: x.dtype}`.',
    )
    outputs: f.NamesOrPositions | None = Field(
        None,
        description="The tensors that a caller may leave out, by name or position. "
        "Default: the kernel's `out_idx`, or what it returns.",
    )
    kernel_name: f.Identifier | None = Field(None, description="The stem of its symbols. Default: the kernel's key.")
    entry: f.FunctionName = Field("call", description="The entry's name in the source, such as `ops::run`.")
    exports: f.FunctionNames = Field(
        [], description="Further functions of the source, which share its state, as `<kernel_name>_<name>`."
    )
    batchable: f.Flag = Field(
        False, description="`true` says that its variants can share a compiler call, though we did not lower them."
    )
    entry_macro: f.Identifier | None = Field(None, description="Default: `<macro_prefix>_<KEY>_ENTRY`.")
    cmake_name: f.Name | None = Field(None, description="The stem of its CMake variables. Default: the kernel's key.")
    defines: dict[f.Identifier, f.Line] = Field({}, description="Further compile definitions for wrappers.")
    wrappers: f.Paths = Field([], description="C++ sources that the outer build compiles with those definitions.")
    flags: f.Words = Field([], description="Compile flags, after the target's.")
    depends: f.Paths = Field([], description="Files, folders or globs that it reads in ways that cannot be discovered.")
    variants: SkipValidation[Matrix | list[Matrix] | None] = Field(
        None,
        description="A mapping from parameter to a list or a `{from, to, step}` range: their product. "
        "A list of such mappings is their union. List items that are mappings set several parameters together. "
        "A mapping that has only some of the parameters of the rows in `variants_from` is crossed with those rows.",
    )
    variants_from: f.PathText | None = Field(
        None,
        description="A JSON or YAML file with a list of rows; or `file.py:NAME` or `module:NAME`, which is such a list "
        "or a function that gives one.",
    )
    exclude: SkipValidation[list[Assignment] | None] = Field(None, description="Partial assignments to leave out.")
    variant_key: f.Text | None = Field(
        None,
        description="A template such as `w{width}_s{scale}`. Default: each name and value, as in `width64_scale2`.",
    )
    variant_order: Annotated[Literal["sorted", "listed"], BeforeValidator(plain)] | None = Field(
        None, description="In the registry and the header. Default: `listed` for rows from Python, else `sorted`."
    )
    symbol: f.Text | None = Field(
        None, description="A template for each entry's symbol. Default: `{kernel_name}_{variant_key}_call`."
    )
    dispatch: SkipValidation[dict[str, Mode] | list[str | dict[str, Mode]] | Literal[False] | None] = Field(
        None,
        description="The lookup's arguments in order, each `exact`, `at_least`, `at_most` or `clamp`. "
        "Default: all parameters, `exact`. With `false` there is no lookup and no operator, and the variants need "
        "not have the same parameters or prototype.",
    )
    dispatch_from: f.PythonName | None = Field(
        None, description="`dispatch` as `file.py:NAME` or `module:NAME`: names, or objects that have a `name`."
    )
    templates: dict[f.OutputName, f.PathText] = Field(
        {}, description="Files to make beside the header, each from a Jinja2 file that sees `kernel` and `registry`."
    )
    pass_configs: dict[str, f.Data] = Field({}, description="TileLang pass options; they override a kernel's own.")
    timeout: f.Seconds | None = Field(None, description="Seconds that codegen may take for one variant.")
    warm: f.Flag = Field(True, description="`false` runs each variant's generator in a fresh interpreter.")
    check: f.CheckName | None = Field(None, description="`file.py:function`, which yields the cases for `verify`.")
    tune: SkipValidation[Matrix | list[Matrix] | Literal["autotune"] | None] = Field(
        None,
        description="Candidate settings for `orchestrate tune`, written like `variants`; or `autotune`, for the "
        "configs of its `@tilelang.autotune` or `@triton.autotune`. The first is the default.",
    )
    tuned: f.PathText | None = Field(None, description="The file of its winners. Default: `tuned/<kernel>.json`.")
    torch: f.Flag = Field(True, description="`false` leaves it out of the PyTorch operators.")
    func_id: f.Integer | None = Field(None, description="The id by which a runtime loads it.")
    core: Annotated[Literal["aic", "aiv"], BeforeValidator(plain)] | None = Field(
        None, description="The core type of a device-only kernel: cube (`aic`) or vector (`aiv`)."
    )


class KernelSpec(KernelKeys):
    """A kernel, or a family of variants."""

    targets: SkipValidation[list[str] | dict[str, KernelKeys | None] | str | None] = Field(
        None,
        description="A list, or a mapping from target to overrides of the kernel's keys. "
        "`gpu/sm_90a` is one architecture of the target `gpu`. Default: all.",
    )


class Included(Model):
    """A manifest that another one includes."""

    version: Annotated[Literal[1], BeforeValidator(plain)] = Field(1, description="The manifest's format.")
    python_path: f.Paths = Field([], description="Folders from which generators can import.")
    include: f.Paths = Field([], description="Further manifests, or globs, which add kernels.")
    kernels: dict[str, KernelSpec | None] = Field({}, description="The kernels, by key.")


class Manifest(Included):
    """kernels.yaml."""

    version: Annotated[Literal[1], BeforeValidator(plain)] = Field(description="The manifest's format.")
    library: f.Name = Field("kernels", description="Names `lib<library>.a` and `<library>.h`.")
    macro_prefix: f.Identifier | None = Field(None, description="Starts each macro. Default: `library` in capitals.")
    symbol_prefix: f.Prefix = Field(
        "", description="Put before every symbol, so that two libraries fit in one program."
    )
    defaults: KernelSpec | None = Field(
        None, description="Keys that each kernel starts from. `{kernel}`, `{KERNEL}` and `{Kernel}` stand for its key."
    )
    templates: dict[f.OutputName, f.PathText] = Field(
        {}, description="Files to make beside the header, each from a Jinja2 file that sees `registry`."
    )
    torch: Torch | None = Field(None, description="For PyTorch and wheels: `{namespace: demo, jit: true}`.")
    targets: dict[str, Target] = Field(description="The targets, by name.")
