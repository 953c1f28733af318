"""What lowering leaves on a source's last line, and what that adds to the entry's parameters."""

from collections.abc import Sequence
from typing import NamedTuple

from ..base.errors import StepError, suggest
from ..base.files import digest_of
from ..base.typed_json import loads
from ..generator.protocol import METADATA_MARK
from ..model.signature import Parameter, Tensor, python_names


class Metadata(NamedTuple):
    parameters: Sequence[Tensor | None] = ()
    flags: Sequence[str] = ()
    names: Sequence[str] = ()  # in Python, of the parameters before the stream
    outputs: Sequence[int] = ()
    added: int = 0  # of `parameters`, the workspaces that passes put after the function's own
    digest: str = ""  # of the source, if all of that is lowering's own work

    def vouches_for(self, text: str) -> bool:
        return self.digest == digest_of(text.rstrip())


def split_metadata(text: str) -> tuple[str, Metadata]:
    before, mark, after = text.rpartition("\n" + METADATA_MARK)
    line, _, rest = after.partition("\n")
    try:
        return (f"{before}\n{rest}", loads(Metadata, line)) if mark and line.startswith("{") else (text, Metadata())
    except ValueError as error:
        raise StepError(f"its last `{METADATA_MARK}` line is not as lowering writes it ({error}); remove it") from None


def described(in_c: list[Parameter], metadata: Metadata, outputs: list[int | str] | None) -> list[Parameter]:
    """With the names and the tensors that lowering knew."""
    names = [*metadata.names]
    for each in in_c[len(names) :]:
        name = each.name
        while name in names:
            name += "_"
        names.append(name)
    own = metadata.parameters[: len(metadata.parameters) - metadata.added]
    parameters = [each._replace(name=name) for each, name in zip(in_c, names, strict=False)]
    written = [each._replace(tensor=tensor) for each, tensor in zip(parameters, own, strict=False)]
    returned = list(metadata.outputs) if outputs is None else [_place_of(each, written) for each in outputs]
    for place, (each, tensor) in enumerate(zip(parameters, metadata.parameters, strict=False)):
        if tensor and each.kind == "pointer":
            if place in returned:
                tensor = tensor._replace(role="output", allocated=True, result=returned.index(place))
            elif tensor.role:
                tensor = tensor._replace(allocated=tensor.role == "workspace")
            parameters[place] = each._replace(tensor=tensor)
    return parameters


def _place_of(output: int | str, parameters: list[Parameter]) -> int:
    places = {name: place for place, name in enumerate(python_names(parameters)) if parameters[place].tensor}
    if isinstance(output, str):
        if output not in places:
            raise StepError(f"`outputs` names '{output}', which is no tensor of this kernel; {suggest(output, places)}")
        return places[output]
    if not -len(parameters) <= output < len(parameters) or parameters[output].tensor is None:
        choices = ", ".join(f"{place} ({name})" for name, place in places.items()) or "none"
        raise StepError(f"`outputs` has the position {output}, where this kernel has no tensor; it has {choices}")
    return output % len(parameters)
