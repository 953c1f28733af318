"""Triton as a kernel language."""

from ..language import Language

TRITON = Language(
    library="triton",
    preload="generator.triton.compiling:preload",
    source_from="generator.triton.kernel:source_from",
    configs_from="generator.triton.kernel:configs_from",
    variables=[
        *("TRITON_*", "MLIR_*", "LLVM_*", "NVPTX_*", "PTXAS_OPTIONS", "USE_IR_LOC", "ALLOW_LHS_TMEM_*"),
        *("DISABLE_LLVM_OPT", "DISABLE_PTXAS_OPT", "DISABLE_MMA_*"),
    ],
    # With no device in sight, a file gives the same kernel on every machine.
    env={"TRITON_INTERPRET": "0", "CUDA_VISIBLE_DEVICES": ""},
    run_file="generator.triton.scripts:run_without_a_device",
    companion="torch",
)
