"""A target's plan: its steps, what each kind of step is given, and what is reported of a run.

Paths in a step start at a root, as in `${project}/add.py` (see base/roots.py), or else at the build folder.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .kernel import Kernel, Target
from .signature import Tensor, VendorNames
from .tuning import RefusalArgs, TunedArgs, TunedCode


class CodegenArgs(NamedTuple):
    script: str | None
    module: str | None
    function: str | None
    arguments: list[Any]
    keywords: dict[str, object]
    arg_types: dict[str, str]
    cwd: str
    python: str
    interpreter: str | None  # its version
    python_path: list[str]
    import_env: dict[str, str]  # set before tilelang is imported
    step_env: dict[str, str]
    lowering: str  # see generator/protocol.py
    pass_configs: dict[str, object]
    device_files: list[str]
    device_modules: list[str]
    stand_ins: list[str]
    chip: dict[str, object]  # with the target's `arch` and `device`
    timeout: float | None
    warm: bool
    tuned: TunedCode | None
    compile_args: dict[str, Any] | None
    launch: dict[str, Any] | None  # This is a Launch of generator/protocol.py.


class RenameArgs(NamedTuple):
    source: str
    entry: str
    stem: str
    device_only: bool
    flags: list[str]  # the definitions among them
    search: list[str]
    forced: list[str]  # headers that flags put before the source
    vendor: VendorNames
    adapter: str | None  # a back end's code, which changes the source first
    adapter_settings: dict[str, str]
    renames_everything: bool
    current_device: str
    outputs: list[int | str] | None  # the manifest's
    further_sources: Sequence[str] = ()
    exports: Sequence[str] = ()
    batchable: bool = False
    shapes: Mapping[str, Tensor] = {}  # the manifest's
    shape_values: Mapping[str, int] = {}  # the variant's parameters that `shapes` names


class CompileArgs(NamedTuple):
    group: Kernel  # with only its variants
    entry: str
    compiler: list[str]
    compiler_identity: str
    compiler_env: dict[str, str]
    flags: list[str]
    unique_flags: list[str]
    search: list[str]
    library_search: list[str]
    precompile: str | None
    depfile: bool
    workplace: str  # a class, as in steps/compile/compiler.py
    ld: list[str]
    objcopy: list[str] | None
    generator_folder: str = "${project}"  # where a relative path in a decorator's flags starts
    beside: Sequence[str] = ()  # for each file, the folder of its quoted includes; the first is among `flags`
    language: str = "c++"  # for -x
    sharers: Sequence[Sequence[str]] = ()  # for each file, the kernels that use it in different ways, if any do
    batch: int = 1
    batchable: bool = False
    launcher_compiler: Sequence[str] = ()  # set if device code can be compiled apart: see backends/cuda/compile.py


class JoinedVariant(NamedTuple):
    key: str
    label: str
    stem: str
    stems: dict[str, str]  # by architecture
    interface_files: dict[str, str]


class JoinArgs(NamedTuple):
    compiler: list[str]
    compiler_identity: str
    ld: list[str]
    objcopy: list[str]
    dispatcher: str  # a back end's code, which writes its source
    objects: list[str]
    variants: list[JoinedVariant]


class LookupArgs(NamedTuple):
    compiler: list[str]
    compiler_identity: str
    kernel: Kernel
    records: bool = False


class TableArgs(NamedTuple):
    compiler: list[str]
    compiler_identity: str
    stem: str
    kernels: list[Kernel]


class CheckArgs(NamedTuple):
    search: list[str]
    vendor: VendorNames
    kernel: Kernel


class ArchiveArgs(NamedTuple):
    ar: list[str]
    compiler_identity: str
    labels: list[str]  # of the objects


class LinkArgs(NamedTuple):
    linker: list[str]
    compiler_identity: str
    libraries: list[str]
    glue: str
    interfaces: list[str]  # of the groups, whose own flags may need a runtime


class ExportArgs(NamedTuple):
    target: Target
    kernels: list[Kernel]


class TemplateArgs(NamedTuple):
    template: str
    for_kernel: str  # empty for one of the whole library


class TorchDevice(NamedTuple):
    """What PyTorch operators need of a back end."""

    source: str = ""  # a C++ file of this package that defines `Device`: see export/pytorch/support.hpp
    packages: Sequence[str] = ()  # that add the device to torch, each with a library of its name
    prelude: str = ""  # a back end's code, which gets the target's `arch` and writes the C++ that `source` needs


class OperatorArgs(NamedTuple):
    namespace: str
    device: str
    arch: str
    alignment: int
    torch: TorchDevice
    vendor: VendorNames
    kernels: list[Kernel]


class JitArgs(NamedTuple):
    device_source: str
    vendor: VendorNames
    kernels: list[Kernel]


class BindArgs(NamedTuple):
    compiler: list[str]
    compiler_identity: str
    torch: str  # its version, as in 2.13
    missing: str  # why this machine cannot compile operators


Args = (
    CodegenArgs
    | TemplateArgs
    | RenameArgs
    | CompileArgs
    | JoinArgs
    | LookupArgs
    | TableArgs
    | CheckArgs
    | ArchiveArgs
    | LinkArgs
    | ExportArgs
    | OperatorArgs
    | JitArgs
    | BindArgs
    | TunedArgs
    | RefusalArgs
)


class Step(NamedTuple):
    kind: str
    action: str  # the function that does it: see base/code.py
    args: Args
    subject: str  # what it works on, in words
    inputs: list[str]  # other steps' outputs
    outputs: list[str]
    kernel: str = ""  # empty for a step of the whole library
    name: str = ""  # among the kernel's steps of this kind
    variants: Sequence[str] = ()  # the keys of those that it works on
    after: Sequence[str] = ()  # outputs that must be there first, though it does not read them
    optional: bool = False  # built only when asked for by id
    env: Mapping[str, str] = {}  # the target's, as written
    variables: Sequence[str] = ()  # that its programs read unseen; a trailing * stands for any ending
    depends: Sequence[str] = ()
    target: str = ""
    code: str = ""  # a digest of the part of this package that it runs
    digest: str = ""  # of all the above, and the same in every checkout
    local: str = ""  # of `digest` and where its roots are on this machine

    @property
    def id(self) -> str:
        return "/".join(filter(None, [self.target, self.kind, self.kernel, self.name]))

    @property
    def title(self) -> str:
        return f"{self.kind} {self.subject}"

    @property
    def label(self) -> str:
        return f"{self.target}: {self.title}"

    @property
    def log(self) -> str:
        folder = f"{self.target}/kernels/{self.kernel}" if self.kernel else self.target
        return f"{folder}/{self.name or self.kernel or 'library'}.{self.kind}.log"


class Plan(NamedTuple):
    target: Target
    roots: dict[str, str]
    kernels: list[Kernel]
    steps: list[Step]  # each after those it depends on


class Event(NamedTuple):
    """How one run of a step ended."""

    id: str
    status: str  # fresh, ran, cached, remote or failed
    message: str
    start: float
    seconds: float
    waited: float  # for the warm server's import
    inputs: dict[str, str]  # of a step that failed, which leaves no record
    commands: list[str]
    repeat: str  # the one that failed, if it can be typed
    log: str
    warnings: list[str]
    is_unjudgeable: bool = False  # it failed only because a simulator cannot run the kernel
    key: Sequence[str | int] = ()  # If its failure is the manifest's fault, this leads from the kernel to the value.
