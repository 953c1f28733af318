"""The CPU's back end."""

from ...model.signature import VendorNames
from ...model.steps import TorchDevice
from ..common.backend import Backend

BACKEND = Backend(
    device="cpu",
    device_class="runtime.device:Device",
    toolchains=["backends.host.toolchain:Host"],
    # AMD's GPUs have no back end, but host code and generators can reach them.
    vendor=VendorNames(streams=["hipStream_t"]),
    device_files=["/dev/kfd"],
    torch=TorchDevice(),
)
