"""The launchers of a group as one unit for the host compiler, with device code as data that loads on first use."""

import re
from collections.abc import Mapping, Sequence

from ...cxx.batching import NAMESPACE, line_marker
from .lowered_source import LoweredSource

# TileLang's element types. They stay incomplete, so a launcher that computes with one does not compile.
_ELEMENT_TYPE = re.compile(r"\b(?!cu|u?int(?:8|16|32|64)_t|size_t)(\w+_t) ?\*")
LOADER = """\
#define ORCHESTRATOR_EMBEDDED
struct orchestrator_code {
  const char *image;
  cudaLibrary_t library;
};

struct orchestrator_function {
  orchestrator_code *code;
  const char *name;
  cudaKernel_t handle;
};

// A library belongs to no device: the driver gives each device its code when that first runs it.
static cudaError_t orchestrator_load(orchestrator_function &function) {
  cudaLibrary_t library = __atomic_load_n(&function.code->library, __ATOMIC_ACQUIRE);
  if (!library) {
    cudaLibrary_t own;
    if (cudaError_t error = cudaLibraryLoadData(&own, function.code->image, 0, 0, 0, 0, 0, 0)) return error;
    if (__atomic_compare_exchange_n(&function.code->library, &library, own, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
      library = own;
    } else {
      cudaLibraryUnload(own);
    }
  }
  cudaKernel_t handle;
  if (cudaError_t error = cudaLibraryGetKernel(&handle, library, function.name)) return error;
  __atomic_store_n(&function.handle, handle, __ATOMIC_RELEASE);
  return cudaSuccess;
}

static cudaError_t orchestrator_resolve(const void *&address) {
  orchestrator_function &function = *(orchestrator_function *)address;
  if (!__atomic_load_n(&function.handle, __ATOMIC_ACQUIRE)) {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;  // or a graph's capture could forbid it
    cudaThreadExchangeStreamCaptureMode(&mode);
    cudaError_t error = orchestrator_load(function);
    cudaThreadExchangeStreamCaptureMode(&mode);
    if (error) return error;
  }
  address = __atomic_load_n(&function.handle, __ATOMIC_ACQUIRE);
  return cudaSuccess;
}
"""
_START = "#include <cuda_runtime_api.h>\n#include <stdint.h>\ntypedef unsigned char uchar;"


def launcher_unit(sources: Sequence[LoweredSource]) -> str:
    launchers = "".join(source.launcher for source in sources)
    lines = ["#include <cuda.h>" * ("CUtensorMap" in launchers), _START, LOADER]
    lines += [f"struct {name};" for name in sorted(set(_ELEMENT_TYPE.findall(launchers)))]
    for number, source in enumerate(sources):
        image = f"orchestrator_image{number}" if source.kernels else "nullptr"
        lines += [
            f'extern "C" __attribute__((visibility("hidden"))) const char {image}[];' * bool(source.kernels),
            f"namespace {NAMESPACE}{number} {{",
            f"static orchestrator_code orchestrator_own = {{{image}, 0}};",
            *(
                f'static orchestrator_function {name}[] = {{{{&orchestrator_own, "{name}", 0}}}};'
                for name in source.kernels
            ),
            line_marker(source.file),
            source.launcher,
            "}",
        ]
    return "\n".join([*lines, ""])


def images_text(files: Mapping[int, str]) -> str:
    """Assembly for the end of that unit's. cuobjdump looks in this section."""
    images = (f'.balign 8\norchestrator_image{number}:\n.incbin "{file}"\n' for number, file in files.items())
    return "".join(['\n.section .nv_fatbin,"a"\n' * bool(files), *images])
