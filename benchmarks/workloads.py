"""Projects for the benchmarks to build."""

import shutil
from pathlib import Path

ARCH = "sm_90a"
KERNELS = Path(__file__).with_name("kernels.py")
_TARGETS = {"cpu": "{toolchain: host}", "cuda": f"{{toolchain: cuda, arch: {ARCH}}}"}


def write_project(folder: Path, kind: str, variants: int) -> Path:
    """One family of `variants` variants, for a target named as `kind` is: "cpu" or "cuda". Returns the manifest."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(KERNELS, folder / "kernels.py")
    manifest = folder / "kernels.yaml"
    manifest.write_text(
        f"version: 1\ntargets:\n  {kind}: {_TARGETS[kind]}\n"
        f"kernels:\n  family:\n    script: kernels.py\n    function: {kind}\n"
        f"    variants:\n      variant: {{from: 0, to: {variants - 1}}}\n"
    )
    return manifest
