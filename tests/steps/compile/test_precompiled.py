"""The precompiled header changes how long a compile takes, and nothing else."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.needs import REPOSITORY

pytestmark = [pytest.mark.cxx, pytest.mark.tilelang]


@pytest.mark.slow
def test_it_gives_the_same_archive_and_follows_its_headers(project):
    # A copy of the templates, found first, so that the test can edit them.
    shutil.copytree(
        Path(find_spec("tilelang").origin).parent / "src/tl_templates/cpp",
        project.root / "site-packages/own/tl_templates/cpp",
    )
    project.write("cxx", '#!/bin/sh\necho "$@" >> "$0.log"\nexec g++ -Werror=invalid-pch "$@"\n').chmod(0o755)
    kernels = {
        "fused": {"script": str(REPOSITORY / "kernels/elementwise.py"), "function": "silu_mul"},
        "rows": {
            "script": str(REPOSITORY / "benchmarks/kernels.py"),
            "function": "cpu",
            "variants": {"variant": [1, 2]},
        },
    }
    project.manifest(
        kernels, {"cpu": {"toolchain": "host", "compiler": "./cxx", "include_dirs": ["site-packages/own"]}}
    )
    log = project.root / "cxx.log"

    def uses():
        count = sum("-include " in line for line in log.read_text().splitlines())
        log.unlink()
        return count

    def recompile():
        for path in project.exported("objects"):
            Path(path).unlink()
        project.build()

    project.build()
    assert uses() == 2
    with_it = project.archive().read_bytes()
    (precompiled,) = project.generated.rglob("*.gch")
    intact = precompiled.read_bytes()
    precompiled.write_bytes(intact[:1000])
    recompile()
    assert uses() == 0 and project.archive().read_bytes() == with_it

    precompiled.write_bytes(intact)
    recompile()
    assert uses() == 2
    with open(project.root / "site-packages/own/tl_templates/cpp/half.hpp", "a") as header:
        header.write("\n#error the edit was seen\n")
    assert "the edit was seen" in project.build(status=1).err
