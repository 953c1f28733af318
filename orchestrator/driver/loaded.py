"""`orchestrator.Kernel`: the callable over a built entry, on the device that its back end supplies."""

from ..backends.common.backend import device_named
from ..base.typed_json import Json, from_json
from ..model.signature import Entry
from ..runtime.kernel import KernelCall


class Kernel(KernelCall):
    __doc__ = KernelCall.__doc__

    def __init__(self, label: str, library: str, variant: Entry | Json, device: str, arch: str | None = None) -> None:
        """`variant` may be as registry.json has it."""
        entry = variant if isinstance(variant, Entry) else from_json(Entry, variant)
        super().__init__(label, library, entry, device_named(device), arch)
        self.exports = {
            name: Kernel(
                f"{label} {name}", library, Entry(*export, entry.last_error_symbol, entry.params), device, arch
            )
            for name, export in entry.exports.items()
        }
