"""These two kernels ask the GPU for its shared memory. Here they are told an H100's, so any machine can build them."""

from tile_kernels.engram import engram_gate_kernel

engram_gate_kernel.get_max_smem_per_sm = lambda: 228 * 1024

forward = engram_gate_kernel.get_engram_gate_fwd_kernel
backward = engram_gate_kernel.get_engram_gate_bwd_kernel
