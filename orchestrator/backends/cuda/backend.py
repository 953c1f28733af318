"""CUDA's back end."""

from ...model.signature import VendorNames
from ...model.steps import TorchDevice
from ..common.backend import Backend

BACKEND = Backend(
    device="cuda",
    device_class="backends.cuda.device:Gpu",
    toolchains=["backends.cuda.toolchain:Cuda"],
    vendor=VendorNames(
        streams=["cudaStream_t", "CUstream"],
        stream_attributes=["cuda_stream", "ptr"],  # torch's and CuPy's
        aliases={"cudaError_t": "int32_t", "CUdeviceptr": "uint64_t"},
        halves={"__half": "float16", "__nv_bfloat16": "bfloat16", "nv_bfloat16": "bfloat16"},
    ),
    device_files=["/dev/nvidia", "/dev/dxg"],
    device_modules=["/torch/cuda/__init__.py"],
    stand_in="backends.cuda.stand_in:install",
    torch=TorchDevice("backends/cuda/operators.hpp", prelude="backends.cuda.operator_prelude:prelude"),
)
