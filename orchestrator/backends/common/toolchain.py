"""What the planner asks of a toolchain."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ...generator.protocol import Lowering
from .interpreter import Interpreter
from .machine import Machine

if TYPE_CHECKING:
    from ...manifest.kernels import ResolvedKernel
    from ...manifest.project import TargetEntry
    from ...manifest.text.nodes import Problems


class HostTools(NamedTuple):
    """The machine's ordinary C++ tools, for the lookup and the archive. Each is a command."""

    compiler: list[str]
    version: str
    ar: list[str]
    ld: list[str]
    objcopy: list[str]
    identity: str


class Tools(NamedTuple):
    """What was found on this machine. Paths are absolute."""

    compiler: list[str]
    version: str  # one line, for people
    identity: str  # changes whenever the compiler does
    flags: list[str]
    include_dirs: list[str]
    link_libraries: list[str]
    host: HostTools
    host_flags: Sequence[str] = ()  # those of the target's flags that the lookup needs too
    last_flags: Sequence[str] = ()  # after the user's, which must not undo them
    roots: Mapping[str, str] = {}  # "toolchain" is the toolkit's folder, if there is one
    env: Mapping[str, str] = {}
    writes_depfiles: bool = True
    precompile: str | None = None  # a header that generated sources start with: see steps/compile/precompiled.py
    launcher_compiler: Sequence[str] = ()  # a command and one -I, if device code can be compiled apart
    needs_to_run: Sequence[str] = ()  # beyond Linux, each as a wheel's Requires-External


class Toolchain(ABC):
    name: ClassVar[str]
    device: ClassVar[str] = "cpu"  # where its kernels' tensors live
    default_batch: ClassVar[int] = 1
    compile_seconds: ClassVar[float] = 1.0  # roughly; slower toolchains are started first
    compile_megabytes: ClassVar[int] = 500  # for one default batch; it bounds the default -j
    # Variables that its compiler reads. A trailing * stands for any ending.
    variables: ClassVar[list[str]] = "CPATH CPLUS_INCLUDE_PATH GCC_EXEC_PREFIX COMPILER_PATH SOURCE_DATE_EPOCH".split()
    # Whether its objects may be rewritten to hide private symbols. If not, the rename step renames them all.
    hides_symbols: ClassVar[bool] = True
    # Code by name, as in base/code.py. An adapter takes a source and RenameArgs, and gives a source and its entry.
    adapter: ClassVar[str | None] = None
    compile_action: ClassVar[str] = "steps.compile.group:compile_group"
    workplace: ClassVar[str] = "steps.compile.compiler:MappedPaths"
    language_for_x: ClassVar[str] = "c++"
    quote_include_flag: ClassVar[str] = "-iquote"
    shared_glue: ClassVar[str] = ""  # C++ that is linked into its shared libraries, for `load`
    current_device: ClassVar[str] = ""  # a C++ statement that sets `device`
    # With this, `arch` may be a list. It writes the code that chooses among them: see steps/compile/join.py.
    dispatcher: ClassVar[str | None] = None
    # Flags that must differ in every compiler call; {stem} is the symbol stem of a variant in it.
    unique_flags: ClassVar[list[str]] = []
    # Whether its kernels are machine code for a runtime to load, with no symbol in the archive.
    device_only: ClassVar[bool] = False
    default_entry: ClassVar[str] = "call"
    jit_kind: ClassVar[str] = (
        ""  # If its kernels can answer TileLang's JIT, this is the kind of target that they have there.
    )
    jit_source: ClassVar[str] = ""  # This C++ file of the package defines `Device`: see export/jit/support.hpp.

    def __init__(self, target: TargetEntry, machine: Machine) -> None:
        self.target = target
        self.arch = target.spec.arch or ""
        self.machine = machine

    @property
    def suffix(self) -> str:
        return ".cpp"

    def check(self, kernels: list[ResolvedKernel], problems: Problems) -> None:  # noqa: B027
        """Add what is wrong in the manifest for this toolchain. It must not look at the machine."""

    def tilelang_problem(self, interpreter: Interpreter) -> str | None:
        """Returns why this interpreter cannot lower for the target. It matters only if a generator uses tilelang."""
        if interpreter.tilelang is None:
            return f"{interpreter.path} has no tilelang; run `pip install tilelang` there, or set the target's `python`"
        if (interpreter.tilelang_release or "").startswith("tilelang_ascend"):
            return (
                f"{interpreter.path} has tilelang-ascend, the wrong family for {self.name}; set the target's `python`"
            )
        return None

    def own_headers(self, interpreter: Interpreter | None) -> str | None:
        """Returns where headers are that come with neither the compiler nor tilelang. Raises MissingToolchainError."""
        return None

    def entry_of(self, kernel: ResolvedKernel) -> str:
        return kernel.spec.entry if kernel.node.get("entry") else self.default_entry

    def adapter_settings(self, kernel: ResolvedKernel) -> dict[str, str]:
        return {}

    def kernel_flags(self, kernel: ResolvedKernel | None) -> list[str]:
        """Flags that depend on the kernel or the architecture. None stands for a typical one."""
        return []

    @staticmethod
    def variables_from_cmake(cmake: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
        """Returns an outer CMake's compilers, as the variables that `locate` reads when the manifest names none."""
        return {}

    @abstractmethod
    def lowering(self) -> Lowering: ...

    def import_env(self) -> dict[str, str]:
        """Variables that generators need from before tilelang is imported."""
        return {}

    @abstractmethod
    def locate(self, interpreter: Interpreter | None, kernels: list[ResolvedKernel]) -> Tools:
        """Raises MissingToolchainError, saying what to install or set."""
