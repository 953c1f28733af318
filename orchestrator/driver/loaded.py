"""`orchestrator.Kernel`: the callable over a built entry, on the device that its back end supplies."""

from ..backends.common.backend import device_named
from ..model.signature import Entry
from ..runtime.kernel import KernelCall


class Kernel(KernelCall):
    __doc__ = KernelCall.__doc__

    def __init__(self, label: str, library: str, variant: Entry, device: str, arch: str | None = None) -> None:
        super().__init__(label, library, variant, device_named(device), arch)
        self.exports = {
            name: Kernel(
                f"{label} {name}", library, Entry(*export, variant.last_error_symbol, variant.params), device, arch
            )
            for name, export in variant.exports.items()
        }
