"""CUDA's compile step. Source that we lowered needs no host pass of nvcc's, which is half of what `nvcc -c` costs.

Its device code becomes a fatbin for each variant, and its launchers go to the host compiler. All else takes the
ordinary way.
"""

import copy
import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ...base.files import read_bytes, read_text, write_file
from ...base.roots import literal
from ...cxx.compiler.flags import SEARCH_OPTIONS, may_force_a_header, names_side_files, with_host_flags, words_of
from ...steps.compile.compiler import Call, Compile, CompileError, Compiler
from ...steps.compile.group import compile_members, reporting
from ...steps.compile.members import Compiled, Member, members_of, publish
from ...steps.compile.objects import hide
from ...steps.compile.parts import part_of, run_parts
from ...steps.scheduling.scheduler import HEADER_WEIGHT
from . import ptx
from .embedding import images_text, launcher_unit
from .lowered_source import LoweredSource, split
from .shared_ptx import ptx_of, share_of

# A call for these takes about as long as one for a kernel's PTX, so they spread over the cores as evenly.
_LAUNCHERS_IN_A_CALL = 6
_FOR_THE_HOST = ("-Xcompiler=", "--compiler-options=")
_WITH_A_VALUE = (
    *(*SEARCH_OPTIONS, *_FOR_THE_HOST, "-D", "-U", "-gencode=", "-Xptxas=", "--ptxas-options=", "-Xcudafe="),
    *("-ccbin=", "--compiler-bindir=", "--diag-suppress=", "-diag-suppress=", "--maxrregcount=", "-maxrregcount="),
)
# Flags that are known to mean the same when the two halves are compiled apart.
_PLAIN = re.compile(
    r"--?(std=.*|O\d|w|objdir-as-tempdir|use_fast_math|(ftz|prec-div|prec-sqrt|fmad)=\w+|expt-[\w-]+|extended-lambda"
    r"|allow-unsupported-compiler|Wno-deprecated-[\w-]+|extra-device-vectorization)"
)


def compile_group(job: Compile) -> None:
    members = list(members_of(job))
    sources = {each.variant.key: source for each in members if (source := _apart(job, each))}
    apart = [each for each in members if each.variant.key in sources]
    compiled = _compile_apart(job, apart, list(sources.values())) if apart else []
    job.services.scheduler.shares_nothing(job.step)
    rest = [each for each in members if not compiled or each.variant.key not in sources]
    publish(job, compiled + (compile_members(job, rest) if rest else []))


def compile_device_code(job: Compile) -> None:
    """A part: see steps/compile/parts.py."""
    (member,) = members_of(job)
    source = _apart(job, member)
    assert source is not None
    job.write(job.step.outputs[0], _fatbin(job, member, source))


def _apart(job: Compile, member: Member) -> LoweredSource | None:
    if not (member.findings.is_lowered and job.args.launcher_compiler):
        return None
    before, after = (job.environ.get(f"NVCC_{place}_FLAGS", "").split() for place in ("PREPEND", "APPEND"))
    flags = [*before, *job.args.flags, *member.flags, *after]
    words = list(words_of(flags, _WITH_A_VALUE))
    is_known = all(word.option or _PLAIN.fullmatch(word.start) for word in words)
    is_for_one_gpu = sum(word.option == "-gencode=" and bool(word.value) for word in words) == 1
    if not (is_known and is_for_one_gpu) or names_side_files(flags) or may_force_a_header(flags):
        return None
    return split(member.source, read_text(job.path(member.source)), member.variant.stem, list(member.findings.kernels))


def _compile_apart(job: Compile, members: list[Member], sources: list[LoweredSource]) -> list[Compiled]:
    """Returns nothing if a launcher needs more of the device code than its names."""
    places = [place for place, source in enumerate(sources) if source.kernels]
    if not places:
        job.services.scheduler.shares_nothing(job.step)
    chunks = [slice(start, start + _LAUNCHERS_IN_A_CALL) for start in range(0, len(members), _LAUNCHERS_IN_A_CALL)]
    os.makedirs(job.scratch, exist_ok=True)  # The job makes it on first use, which must not be in several threads.
    with ThreadPoolExecutor(len(chunks)) as threads:
        launchers = [threads.submit(_launcher_assembly, job, members[each], sources[each]) for each in chunks]
        made = _fatbins(job, [members[at] for at in places], [sources[at] for at in places]) if places else []
        fatbins = {members[place].variant.key: fatbin for place, fatbin in zip(places, made, strict=True)}
        assemblies = [text for each in launchers if (text := each.result()) is not None]
        if len(assemblies) < len(chunks):
            return []
        return list(threads.map(partial(_embedded, job, fatbins), [members[each] for each in chunks], assemblies))


def _embedded(job: Compile, fatbins: dict[str, bytes], members: list[Member], assembly: str) -> Compiled:
    own = _with(job)
    own.scratch = _folder_for(job, members)
    names = {place: f"{place}.fatbin" for place, each in enumerate(members) if each.variant.key in fatbins}
    for place, name in names.items():
        write_file(os.path.join(own.scratch, name), fatbins[members[place].variant.key])
    write_file(os.path.join(own.scratch, "embedded.s"), assembly + images_text(names))
    assemble = [*job.roots.expand_all(job.args.launcher_compiler), "-w", "-c", "embedded.s", "-o", "embedded.o"]
    own.run_checked(assemble, own.scratch)
    public = {symbol: symbol for member in members for symbol in member.symbols}
    built = {key: each for member in members for key, each in member.built().items()}
    return Compiled(hide(own, os.path.join(own.scratch, "embedded.o"), public), built)


def _folder_for(job: Compile, members: list[Member]) -> str:
    return os.path.join(job.scratch, f"launchers{list(job.step.variants).index(members[0].variant.key)}")


def _with(job: Compile, **changes: object) -> Compile:
    """Returns the same job, with other arguments for a compiler call."""
    other = copy.copy(job)
    other.args, other.commands = job.args._replace(**changes), []  # type: ignore[arg-type]
    return other


def _launcher_assembly(job: Compile, members: list[Member], sources: list[LoweredSource]) -> str | None:
    def for_the_host(flags: list[str]) -> list[str]:
        words = words_of([*job.args.flags, *flags], _WITH_A_VALUE)
        kept = (
            word.option + word.value for word in words if word.value and word.option in ("-D", "-U", *_FOR_THE_HOST)
        )
        return list(with_host_flags(kept))

    flags, *others = (for_the_host(list(map(literal, member.flags))) for member in members)
    if any(each != flags for each in others):
        return None
    own = _with(job, compiler=job.args.launcher_compiler, workplace="steps.compile.compiler:MappedPaths", search=[])
    own = _with(own, flags=["-std=c++17", "-O1", *flags, "-w"])
    own.scratch = _folder_for(job, members)
    unit = os.path.join(own.scratch, "launchers.cpp")
    write_file(unit, launcher_unit(sources))
    try:
        with Compiler(own, weight=HEADER_WEIGHT - 1) as compiler:
            return read_text(compiler.compile(Call(unit, [], product=("-S", ".s"))))
    except CompileError as error:
        job.log(f"The host compiler cannot compile these launchers, so nvcc does:\n{error.output}\n")
        return None


def _fatbins(job: Compile, members: list[Member], sources: list[LoweredSource]) -> list[bytes]:
    job.commands += [_typed(job, member) for member in members]
    if len(job.step.variants) == 1:
        return [_fatbin(job, members[0], sources[0])]
    parts = [part_of(job, member.variant, "backends.cuda.compile:compile_device_code") for member in members]
    parts = [part._replace(outputs=part.outputs[:1]) for part in parts]
    run_parts(job, parts, all_at_once=True)
    return [read_bytes(job.path(part.outputs[0])) for part in parts]


def _typed(job: Compile, member: Member) -> str:
    return Compiler.typed(job, Call(job.path(member.source), member.flags, product=("-fatbin", ".fatbin")))


def _fatbin(job: Compile, member: Member, source: LoweredSource) -> bytes:
    flags, search = [*job.args.flags, *map(literal, member.flags)], job.args.search
    if source.needs_only_tools and job.args.beside:  # as under the JIT, the script's folder is then not searched
        place = flags.index(job.args.beside[0])
        flags, search = flags[: place - 1] + flags[place + 1 :], search[1:]
    own = _with(job, flags=flags, search=search)
    with reporting(job):
        try:
            code = _ptx(own, source)
            with Compiler(own, weight=len(code)) as compiler:
                write_file(os.path.join(compiler.folder, "device.ptx"), code)
                compiler.run(Compiler.all_flags(own, Call("", [])), ["-fatbin", "device.ptx", "-o", "device.fatbin"])
                return read_bytes(os.path.join(compiler.folder, "device.fatbin"))
        except CompileError as error:
            error.repeat = _typed(job, member)
            raise


def _ptx(job: Compile, source: LoweredSource) -> str:
    if source.kind is not None and job.args.batch > 1 and (share := share_of(job, source)):
        job.observer.seen.update(share.inputs | job.observer.seen)
        job.shared.append(share.common_inputs)
        return share.ptx
    job.services.scheduler.shares_nothing(job.step)
    with Compiler(job, weight=HEADER_WEIGHT + len(source.body)) as compiler:
        whole = ptx_of(compiler, [source])
    module = ptx.parse(whole)
    return (module and ptx.cut(module, source.kernels)) or whole
