"""`orchestrate wheel` and `pip wheel .`, judged by auditwheel, mypy and pip."""

import json
import shutil
import sys
import tarfile
import zipfile

import pytest
from support.project import Project, source

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.xdist_group("operators")]

PYPROJECT = """
[build-system]
requires = []
build-backend = "orchestrator.wheel_backend"

[project]
name = "Small.Ops"
version = "1.2"
description = "Ein Beispiel für Räder"
"""


def small(project):
    project.write("k.cpp", 'extern "C" void call(float *x) { *x = 5; }')
    project.manifest({"k": {"source": "k.cpp"}}, torch={"namespace": "small"})
    project.write("pyproject.toml", PYPROJECT)
    return project


def test_its_tag_is_auditwheels_and_its_stubs_say_what_operators_take(built, tmp_path):
    path = built.run("wheel", "--name", "my-ops", "--version", "0.3", "-o", tmp_path).out.splitlines()[-1]
    tag = json.loads(built.execute([sys.executable, "-m", "auditwheel", "show", "--json", path]).out)["overall_tag"]
    assert tag.startswith("manylinux_") and path == f"{tmp_path}/my_ops-0.3-py3-none-{tag}.whl"
    with zipfile.ZipFile(path) as wheel:
        metadata = wheel.read("my_ops-0.3.dist-info/METADATA").decode().splitlines()
        wheel.extractall(tmp_path)
    assert [line for line in metadata if line.startswith("Requires")] == ["Requires-Dist: torch>=2.11"]
    user = Project(tmp_path)
    user.write("torch.pyi", "class Tensor: ...")  # reading the real one takes mypy a minute
    user.write("use.py", "import sample, torch\nx = torch.Tensor()\nreveal_type(sample.split(x))\nsample.shift(x, 2.0)")
    found = user.execute([sys.executable, "-m", "mypy", "use.py"], status=1).out
    assert "tuple[torch.Tensor, torch.Tensor]" in found and 'Missing named argument "mode"' in found


def test_pip_makes_the_same_bytes_in_another_folder_and_an_edit_reaches_the_operator(project, tmp_path):
    small(project).run("wheel")
    (ours,) = project.root.glob("dist/small_ops-1.2-py3-none-manylinux_*.whl")
    project.execute([sys.executable, "-c", "import orchestrator.wheel_backend as b; b.build_sdist('dist')"])
    with tarfile.open(project.root / "dist/small_ops-1.2.tar.gz") as sdist:
        names = [name.partition("/")[2] for name in sdist.getnames()]
    assert names == ["PKG-INFO", "k.cpp", "kernels.yaml", "pyproject.toml"]
    shutil.unpack_archive(project.root / "dist/small_ops-1.2.tar.gz", tmp_path / "else where")
    other = Project(tmp_path / "else where/small_ops-1.2")
    other.execute([sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-index", "--no-deps", "."])
    assert (other.root / ours.name).read_bytes() == ours.read_bytes()

    project.write("k.cpp", 'extern "C" void call(float *x) { *x = 6; }')
    assert not project.build().ran("bind")
    program = "import small, torch; small.k(x := torch.zeros(1)); print(x.item())"
    assert project.execute([sys.executable, "-c", program], env={"PYTHONPATH": "generated/cpu/python"}).out == "6.0\n"
    project.write("k.cpp", source(1))
    assert "the kernel 'k' cannot be an operator: its entry returns a result" in project.build(status=1).err


def test_what_is_missing_is_named_before_anything_is_built(project):
    def error(*arguments):
        result = project.run("wheel", *arguments, status=2)
        assert not result.steps
        return result.err

    small(project)
    assert "name, version or [project] table is wrong" in error("--version", "one")
    (project.root / "pyproject.toml").unlink()
    assert "give --version" in error()
    targets = {name: {"toolchain": "host"} for name in "ab"}
    project.manifest({"k": {"source": "k.cpp"}}, targets, torch={"namespace": "small"})
    assert "choose one with -t" in error("--version", "1")
    project.manifest({"k": {"source": "k.cpp"}})
    assert "add `torch: {namespace: NAME}`" in error("--version", "1")
