"""What a codegen step and the target's interpreter say to each other. Each is flat, and travels as a JSON object."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

# A lowered source's last line starts so, and holds its tensors and its own compile flags as JSON.
METADATA_MARK = "// orchestrator: "
# What follows is host code, and uses nothing of the device code but its kernels' names and its element types.
LAUNCHER_MARK = "// The launcher"
PLAIN, WARM, WARM_WITH_COMPANION, FRESH = "plain", "warm", "warmer", "fresh"  # See steps/codegen/generate.py.
ANEW = "anew"  # a `restart`: in the same way, but without its last lowering
# Among a request's keywords, it is no argument, but says which config of its autotuner to take.
AUTOTUNE_CONFIG = "autotune config"
WARM_UP = "warm up"  # A question of this kind only starts the warm server.
SAVED_FUNCTION = "saved function"  # As a request's `function`, it says that `record` wrote the script.
IDENTITY = "identity"  # A question of this kind asks which kernel the JIT would be asked for, and lowers nothing.
DTYPE_AXIS = -1  # Where a parameter is shown by a tensor's axis, this stands for the tensor's dtype.
MOST_ROWS = 100_000
# The plan's own `arg_types`. The first is followed by module:name; the second is for a null in a column of numbers.
DATACLASS, AMONG_NUMBERS = "dataclass ", "among numbers"


class Launch(NamedTuple):
    """This is what the manifest says of launching a kernel that does not say so itself."""

    grid: list[int | str]
    shapes: dict[str, dict[str, list[int | str]]]  # Each tensor has its `shape` and its `strides`.
    sizes: list[str]
    params: dict[str, Any]  # These are the variant's.
    in_types: list[str]  # `arg_types` names these parameters, so the function need not have them.
    dtype_of: dict[str, str]  # For a tensor whose dtype is one of the parameters, this has that parameter.
    launcher: str  # This names the back end's BinaryLauncher, as in base/code.py.


class Request(NamedTuple):
    """Run one generator. Paths are absolute."""

    script: str | None
    module: str | None
    function: str | None
    arguments: list[Any]
    keywords: dict[str, object]
    arg_types: dict[str, str]
    cwd: str
    output: str
    result: str
    log: str
    build: str
    env: dict[str, str]
    device_files: list[str]
    device_modules: list[str]
    stand_ins: list[str]  # for each kind of device, code that answers a generator's questions about it
    chip: dict[str, Any]  # with the target's `arch` and `device`
    checkout: list[str]  # the project's folder, and the repository's
    writing_lock: str  # Whoever writes a file of the user's holds this lock.
    stops_at: str = ""  # When the generator imports this package, it starts again in a server that has it.
    launch: dict[str, Any] | None = None  # This is a Launch.
    declares: str = ""  # `variants` or `dispatch`: then `function` names those, and the output is a Declared
    compile_args: dict[str, Any] | None = None
    reuses_lowerings: bool = False
    earlier_lowering: str = ""  # a file whose `kept` is a Kept


class Declared(NamedTuple):
    file: str
    text: str  # a JSON list, with an item on each line
    arg_types: dict[str, str]  # for the columns whose type JSON lacks


class Kept(NamedTuple):
    """A lowering that a later build may reuse."""

    key: str
    source: str
    warnings: list[str]
    printed: str
    questions: list[str]  # what it read


class Result(NamedTuple):
    inputs: dict[str, str | None]  # with None, the broker is to answer the question
    started_ns: int = 0
    used_device: bool = False
    ir: str = ""
    warnings: Sequence[str] = ()
    untraced: Sequence[str] = ()  # programs that it ran, of which nobody knows what they read
    side_outputs: Mapping[str, str] = {}  # where a copy of each is
    restart: str = ""  # the way in which it has to run again
    cause: str = ""  # of its failure, or of its writing nothing
    places: Sequence[str] = ()  # of the failure in the user's code, each as file:line
    is_of_the_kernel: bool = False  # A compiler refused the kernel, so the Python frames say nothing.
    key: Sequence[str | int] = ()  # If the fault is the manifest's, this leads to it: see KeyedError.
    reused_lowering: bool = False
    kept: dict[str, Any] | None = None  # a Kept
    not_kept: str = ""  # why


class Notice(NamedTuple):
    """From a warm server. Each has one of the first two, or a request's number and one of the last two."""

    reading: str = ""  # a file that the import has just opened
    imported: dict[str, str | None] | None = None  # all that the import read
    number: int = -1
    pid: int = 0
    status: int = 0


class Lowering(NamedTuple):
    """A back end's choices for lowering.py. They reach `orchestrator.lower` in ORCHESTRATOR_LOWERING."""

    lowerer: str  # a function, as in base/code.py, from a JitFunction and these settings to a Lowered
    target: str | dict[str, str] = "c"
    platform: str | None = None  # only tilelang's fork has one
    flags_for_pass_configs: dict[str, str] | None = None  # options that are really compiler flags; {} takes the value
    pass_configs: dict[str, object] | None = None  # the manifest's
    sizes: list[str] | None = None  # the manifest's order for the sizes that the entry takes
    serves_jit: bool = False  # If so, the metadata says which request to the JIT the source answers.
    binary_launcher: str = ""  # If the back end can launch code that a language compiled itself, this names how.
    is_quick: bool = False  # If so, no lowering is reused: finding out whether it may be would cost as much.
