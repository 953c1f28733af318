"""Ascend's back end."""

from ...model.signature import VendorNames
from ...model.steps import TorchDevice
from ..common.backend import Backend

BACKEND = Backend(
    device="npu",
    device_class="backends.ascend.device:Npu",
    toolchains=[
        f"backends.ascend.{name}"
        for name in ("ascendc:AscendC", "ascendc_cce:AscendCAsCce", "pto:Pto", "pto_sim:PtoSim", "aicore:AiCore")
    ],
    vendor=VendorNames(["aclrtStream", "rtStream_t"], ["npu_stream"], {"aclError": "int32_t", "GM_ADDR": "uint8_t *"}),
    device_files=["/dev/davinci", "/dev/devmm_svm", "/dev/hisi_hdc"],
    device_modules=["/torch_npu/npu/__init__.py"],
    stand_in="backends.ascend.stand_in:install",
    torch=TorchDevice("backends/ascend/operators.hpp", ["torch_npu"]),
    misjudged={"pto_sim": ["bfloat16"]},
)
