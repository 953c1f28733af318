"""TileLang as a kernel language."""

from ..language import Language

TILELANG = Language(
    library="tilelang",
    preload="generator.tilelang.lowering:preload",
    source_from="generator.tilelang.elaboration:source_from",
    configs_from="generator.tilelang.elaboration:configs_from",
    variables=["TL_*", "TILELANG_*", "TVM_*"],
    # An earlier wheel of these kernels may be installed, and must not answer.
    env={"TILELANG_DISABLE_CACHE": "1", "ORCHESTRATOR_JIT": "off"},
    reuses_lowerings=True,
)
