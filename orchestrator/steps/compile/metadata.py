"""What lowering leaves on a source's last line, and what that adds to the entry's parameters."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...base.errors import StepError, suggest
from ...base.files import digest_of
from ...base.typed_json import loads
from ...contract.sizes import Token, parse
from ...cxx.signature import plain_type
from ...generator.protocol import METADATA_MARK
from ...model.registry import strict_number
from ...model.signature import Function, FunctionParameter, Parameter, Pointee, Signature, Tensor, python_names
from ...model.steps import RenameArgs


class LoweredEntry(NamedTuple):
    """This is what we know of an entry because we wrote it. Types are as the source spells them."""

    returns: str
    types: Sequence[str]  # These are for the parameters before the stream.
    stream: str
    kernels: Sequence[str]  # It launches the device kernels with these names.

    def signature(self, names: Sequence[str]) -> Signature:
        parameters = [
            Parameter(name, plain_type(declared), declared, "pointer" if declared.endswith("*") else "scalar")
            for name, declared in zip(names, self.types, strict=True)
        ]
        stream = [Parameter("stream", "void *", self.stream, "stream")] if self.stream else []
        return Signature(plain_type(self.returns), parameters + stream)


class Metadata(NamedTuple):
    parameters: Sequence[Tensor | None] = ()
    flags: Sequence[str] = ()
    names: Sequence[str] = ()  # in Python, of the parameters before the stream
    entry: LoweredEntry | None = None
    outputs: Sequence[int] = ()
    added: int = 0  # of `parameters`, the workspaces that passes put after the function's own
    digest: str = ""  # of the source, if all of that is lowering's own work
    unused: Sequence[int] = ()  # the places of parameters that the code never uses, other than tensors
    defaults: Mapping[str, Any] = {}  # of scalars, by name
    function: Function | None = None
    pointees: Mapping[str, Pointee] = {}  # By name, these are the tensors that have no shape.
    jit: Mapping[str, str] = {}  # This is an `Identity` of generator/tilelang/jit/identity.py.

    def vouches_for(self, text: str) -> bool:
        return self.digest == digest_of(text.rstrip())


def split_metadata(text: str) -> tuple[str, Metadata]:
    before, mark, after = text.rpartition("\n" + METADATA_MARK)
    line, _, rest = after.partition("\n")
    try:
        return (f"{before}\n{rest}", loads(Metadata, line)) if mark and line.startswith("{") else (text, Metadata())
    except ValueError as error:
        raise StepError(f"its last `{METADATA_MARK}` line is not as lowering writes it ({error}); remove it") from None


def described(in_c: Signature, metadata: Metadata, args: RenameArgs) -> Signature:
    """Returns the signature with what lowering knew, and what the manifest's `shapes` and `outputs` say."""
    parameters = _named(in_c.parameters, metadata)
    parameters, shown = _with_shapes(parameters, args)
    added = range(len(metadata.parameters) - metadata.added, len(metadata.parameters))
    written = [each._replace(tensor=None) if place in added else each for place, each in enumerate(parameters)]
    returned = list(metadata.outputs) if args.outputs is None else [_place_of(each, written) for each in args.outputs]
    for place, each in enumerate(parameters):
        if tensor := each.tensor:
            _check_sizes(each.name, tensor)
            if place in returned and tensor.host_mapped:
                raise StepError(
                    f"'{each.name}' is host-mapped, so a call cannot allocate it; leave it out of `outputs`"
                )
            if place in returned:
                tensor = tensor._replace(role="output", allocated=True, result=returned.index(place))
            elif tensor.role or not tensor.dtype:
                tensor = tensor._replace(allocated=tensor.role == "workspace")
            parameters[place] = each._replace(tensor=tensor)
    return Signature(in_c.returns, parameters, metadata.function or (Function("none", shown) if shown else None))


def _named(in_c: list[Parameter], metadata: Metadata) -> list[Parameter]:
    parameters: list[Parameter] = []
    names = metadata.names
    for place, each in enumerate(in_c):
        name = names[place] if place < len(names) else each.name
        while place >= len(names) and name in [*names, *(other.name for other in parameters)]:
            name += "_"
        tensor = metadata.parameters[place] if place < len(metadata.parameters) and each.kind == "pointer" else None
        default: Any = strict_number(metadata.defaults.get(name)) if each.kind == "scalar" else None
        is_implicit = each.kind == "scalar" and 0 < len(metadata.parameters) <= place
        each = each._replace(name=name, tensor=tensor, default=default, pointee=metadata.pointees.get(name))
        parameters.append(each._replace(unused=place in metadata.unused or None, implicit=is_implicit or None))
    return parameters


def _with_shapes(parameters: list[Parameter], args: RenameArgs) -> tuple[list[Parameter], list[FunctionParameter]]:
    """Also returns the family's parameters that are a whole size. A tensor that lowering described stays as it is."""
    names, parameters = python_names(parameters), list(parameters)
    pointers = [name for name, each in zip(names, parameters, strict=True) if each.kind not in ("scalar", "stream")]
    values = {name: value for name, value in args.shape_values.items() if name not in names}
    shown: dict[str, list[list[int]]] = {}

    def filled(size: int | str) -> int | str:
        if isinstance(size, int) or size in values:
            return values.get(str(size), size)
        return re.sub(r"[^\W\d]\w*", lambda word: f"({values[word[0]]})" if word[0] in values else word[0], size)

    for name, tensor in args.shapes.items():
        if name not in pointers:
            raise StepError(f"`shapes` names '{name}', which is no pointer of the entry; {suggest(name, pointers)}")
        if not (each := parameters[place := names.index(name)]).tensor:
            for axis, size in enumerate(tensor.shape):
                if size in values:
                    shown.setdefault(str(size), []).append([place, axis])
            role = ("input" if each.type.startswith("const ") else "inout") if tensor.dtype else None
            shape, strides = (list(map(filled, sizes)) for sizes in (tensor.shape, tensor.strides or ()))
            parameters[place] = each._replace(tensor=tensor._replace(shape=shape, strides=strides or None, role=role))
    return parameters, [FunctionParameter(name, shown=places) for name, places in shown.items()]


def _check_sizes(name: str, tensor: Tensor) -> None:
    for size in [*tensor.shape, *(tensor.strides or ())]:
        try:
            parse(size, lambda _: Token("name"))
        except ValueError as why:
            fix = "Give the tensor a size of its own, such as T.dynamic(...), or a simpler one"
            raise StepError(f"no call could check the size {size} of '{name}': {why}. {fix}") from None


def _place_of(output: int | str, parameters: list[Parameter]) -> int:
    places = {name: place for place, name in enumerate(python_names(parameters)) if parameters[place].tensor}
    if isinstance(output, str):
        if output not in places:
            is_pointer = any(each.name == output and each.kind == "pointer" for each in parameters)
            fix = "give its shape in `shapes`" if is_pointer else suggest(output, places)
            raise StepError(f"`outputs` names '{output}', which is no tensor of this kernel; {fix}")
        return places[output]
    if not -len(parameters) <= output < len(parameters) or parameters[output].tensor is None:
        choices = ", ".join(f"{place} ({name})" for name, place in places.items()) or "none"
        raise StepError(f"`outputs` has the position {output}, where this kernel has no tensor; it has {choices}")
    return output % len(parameters)
