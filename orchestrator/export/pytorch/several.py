"""The package of a wheel whose operators were built for several targets. Each target's own package lies inside it."""

from collections.abc import Mapping

from .python_files import identifier_of

CHOOSER = "export/pytorch/package/choosing.py"
_TOP = '''"""PyTorch operators. Made by `orchestrate wheel`; do not edit."""

from ._choosing import operators_of as _operators_of

_operators = _operators_of(__name__, {devices!r})
globals().update(_operators)
__all__ = sorted(_operators)
'''


def joined_package(
    namespace: str, packages: Mapping[str, Mapping[str, bytes]], devices: Mapping[str, str], chooser: bytes
) -> dict[str, bytes]:
    """`packages` has each target's files, by their paths in its own wheel, and `devices` the device of each."""
    names = {target: f"_{identifier_of(target)}" for target in packages}
    files = {
        f"{namespace}/{names[target]}{path.removeprefix(namespace)}": content
        for target, own in packages.items()
        for path, content in own.items()
    }
    top = _TOP.format(devices={names[target]: devices[target] for target in packages})
    stub = "".join(f"from .{name} import *\n" for name in names.values())
    added = {"__init__.py": top.encode(), "__init__.pyi": stub.encode(), "_choosing.py": chooser, "py.typed": b""}
    return files | {f"{namespace}/{name}": content for name, content in added.items()}
