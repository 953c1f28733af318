"""Launches machine code that a kernel language has compiled itself. This runs in the target's interpreter."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...base.c_text import c_string
from ...generator.binaries import Binary, BinaryLauncher, Scratch, TensorMap
from . import stand_in
from .drivers import TOO_OLD_A_DRIVER
from .embedding import LOADER
from .launcher_support import LAUNCH, TENSOR_MAP, WORKSPACE

_BYTES_IN_A_LINE = 1024
# Only letters and digits stand as they are, so that nothing which searches the source takes the image for code.
_SPELLINGS = [chr(byte) if byte < 128 and chr(byte).isalnum() else f"\\{byte:03o}" for byte in range(256)]
_TILED_MAP = """\
// Its arrays have the innermost axis first, and its strides count bytes.
static int orchestrator_tiled_map(const char *kernel, CUtensorMap &map, int dtype, unsigned rank, const void *address,
                                  const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                  int swizzle, bool pads_with_nan) {
  static auto encode = (decltype(cuTensorMapEncodeTiled) *)orchestrator_driver_function("cuTensorMapEncodeTiled");
  const cuuint32_t steps[] = {1, 1, 1, 1, 1};
  const auto nan = CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA, zero = CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  if (orchestrator_encode(encode, kernel, &map, (CUtensorMapDataType)dtype, rank, (void *)address, sizes, strides + 1,
                          box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, (CUtensorMapSwizzle)swizzle,
                          CU_TENSOR_MAP_L2_PROMOTION_L2_128B, pads_with_nan ? nan : zero)) return -1;
  // Triton 3.9 clears this bit for a tensor of under 128 KiB, to work around drivers up to CUDA 13.1.
  int driver = 0;
  cuuint64_t last_byte = 0;
  for (unsigned axis = 0; axis < rank; ++axis) last_byte += (sizes[axis] - 1) * strides[axis];
  if (last_byte + 1 < 128 * 1024 && !cudaDriverGetVersion(&driver) && driver <= 13010) map.opaque[1] &= ~(1ull << 21);
  return 0;
}
"""


class CubinLauncher(BinaryLauncher):
    stream_type = "cudaStream_t"
    preamble = f"""\
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdint.h>
#if CUDART_VERSION < 12080
#error "this kernel is loaded with cudaLibraryLoadData, so it needs CUDA 12.8 or later; set CUDA_HOME to such a toolkit"
#endif
{LOADER}"""

    def __init__(self, kernel: str) -> None:
        super().__init__(kernel)
        arch = f"static const char orchestrator_arch[] = {c_string(stand_in.arch())};"
        self.support |= dict.fromkeys([TOO_OLD_A_DRIVER, arch, LAUNCH])

    def launch(self, binary: Binary) -> list[str]:
        stand_in.check_shared_memory(self.kernel, binary.shared_bytes)
        image, name = f"orchestrator_cubin{len(self.support)}", c_string(binary.name)
        self.support[f"alignas(16) static const char {image}[] =\n{_literal(binary.image)};"] = None
        is_clustered = binary.cluster > 1
        traits = _listed([name, binary.shared_bytes, binary.overlaps, binary.is_cooperative, is_clustered])
        sizes = [f"grid[0] * {binary.cluster}", "grid[1]", "grid[2]", binary.threads, 1, 1, binary.cluster, 1, 1]
        lines = [
            f"static orchestrator_code code = {{{image}, nullptr}};",
            f"static orchestrator_function function = {{&code, {name}, nullptr}};",
            f"static orchestrator_kernel kernel = {{&function, {traits}, {{}}, {_listed([is_clustered])}}};",
        ]
        for number, each in enumerate(binary.arguments):
            if isinstance(each, TensorMap):
                lines += self._tensor_map(f"argument{number}", each)
            elif isinstance(each, Scratch):
                lines += self._scratch(f"argument{number}", each.size * binary.cluster)
            else:
                lines.append(f"{each.c_type} argument{number} = ({each.c_type})({each.expression});")
        addresses = _listed(f"&argument{number}" for number in range(len(binary.arguments)))
        passed = f"kernel, {{{_listed([*sizes, binary.shared_bytes])}}}, arguments, nullptr, stream"
        return [*lines, f"void *arguments[] = {{{addresses}}};", f"return orchestrator_launch({passed});"]

    def _scratch(self, name: str, size: int) -> Iterator[str]:
        if size:
            self.support[WORKSPACE] = None
            total = f"grid[0] * grid[1] * grid[2] * {size}"
            yield f"orchestrator_workspace {name}_owner = {{stream, nullptr}};"
            yield f"if ({name}_owner.allocate({total}, {c_string(self.kernel)})) return -1;"
        yield f"void *{name} = {f'{name}_owner.address' if size else 'nullptr'};"

    def _tensor_map(self, name: str, described: TensorMap) -> Iterator[str]:
        self.support |= dict.fromkeys([TENSOR_MAP, _TILED_MAP])
        sizes = _listed(f"(cuuint64_t){each}" for each in reversed(described.shape))
        strides = _listed(f"(cuuint64_t){each} * {described.item_size}" for each in reversed(described.strides))
        yield f"alignas(128) CUtensorMap {name};"
        yield f"const cuuint64_t {name}_sizes[] = {{{sizes}}}, {name}_strides[] = {{{strides}}};"
        yield f"const cuuint32_t {name}_box[] = {{{_listed(reversed(described.block))}}};"
        passed = [c_string(self.kernel), name, described.dtype, len(described.shape), described.address]
        passed += [f"{name}_sizes", f"{name}_strides", f"{name}_box", described.swizzle, described.pads_with_nan]
        yield f"if (orchestrator_tiled_map({_listed(passed)})) return -1;"


def _listed(items: Iterable[object]) -> str:
    return ", ".join(str(each).lower() if isinstance(each, bool) else str(each) for each in items)


def _literal(image: bytes) -> str:
    lines = (image[start : start + _BYTES_IN_A_LINE] for start in range(0, len(image), _BYTES_IN_A_LINE))
    return "\n".join('"' + "".join(map(_SPELLINGS.__getitem__, line)) + '"' for line in lines)
