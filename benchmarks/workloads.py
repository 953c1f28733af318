"""Projects for the benchmarks to build."""

import shutil
from pathlib import Path

ARCH = "sm_90a"
KERNELS = Path(__file__).with_name("kernels.py")


def write_project(folder: Path, kind: str, variants: int) -> Path:
    """For a target named as `kind` is. "cpu" and "cuda" have one family, and "mixed" has single kernels."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(KERNELS, folder / "kernels.py")
    manifest = folder / "kernels.yaml"
    target = "{toolchain: host}" if kind == "cpu" else f"{{toolchain: cuda, arch: {ARCH}}}"
    generator = f"script: kernels.py, function: {kind}"
    kernels = [f"family: {{{generator}, variants: {{variant: {{from: 0, to: {variants - 1}}}}}}}"]
    if kind == "mixed":
        kernels = [f"k{n}: {{{generator}, codegen_args: {{variant: {n}}}}}" for n in range(variants)]
    manifest.write_text(f"version: 1\ntargets:\n  {kind}: {target}\nkernels:\n" + "".join(f"  {k}\n" for k in kernels))
    return manifest
