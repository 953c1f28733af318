"""One wheel for several targets and with the maintainer's own Python, and two targets in one process."""

import sys
import zipfile

import pytest
from support.jit import Installed
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.cuda, pytest.mark.slow, pytest.mark.xdist_group("several targets")]
PYPROJECT = """
[build-system]
requires = []
build-backend = "orchestrator.wheel_backend"

[project]
name = "mine"
version = "1"
dynamic = ["dependencies"]
scripts = {mine-twice = "mine:twice"}

[tool.orchestrator]
packages = ["src/mine"]
"""
KERNEL = """
import os, tilelang.language as T

def add(n):
    amount = {"cpu": 1, "gpu": 2}[os.environ["ORCHESTRATOR_TARGET"]]

    @T.prim_func
    def main(x: T.Tensor((n,), "float32"), y: T.Tensor((n,), "float32")):
        with T.Kernel(n, threads=1) as i:
            y[i] = x[i] + amount
    return main
"""


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("both") / "a project")
    project.write("pyproject.toml", PYPROJECT)
    project.write("add.py", KERNEL)
    project.write("src/mine/__init__.py", "import ops\ndef twice(x):\n    return ops.add(ops.add(x))")
    project.write("src/mine/data/table.txt", "7")
    project.write("src/mine/.secret", "no")
    targets = {"cpu": {"toolchain": "host"}, "gpu": {"toolchain": "cuda", "arch": "sm_90a"}}
    kernel = {"script": "add.py", "function": "add", "variants": {"n": [2, 3]}, "outputs": "y"}
    project.manifest({"add": kernel}, targets, torch={"namespace": "ops"})
    project.installed = Installed(project.root.parent / "env")
    project.installed.add(project, project.run("wheel", "-t", "cpu", "-t", "gpu").out.splitlines()[-1])
    return project


def printed(project, code):
    return project.installed.run(project, "-c", f"import torch, mine, ops\n{code}", env={}).out.splitlines()


def test_the_tensors_device_chooses_and_the_maintainers_package_comes_along(both):
    code = """
x, compiled = torch.zeros(2), torch.compile(mine.twice, backend="aot_eager", fullgraph=True)
print(mine.twice(x).tolist(), torch.ops.ops.add(x).tolist(), compiled(x).tolist())
print(ops.add.supports(x), ops.add.supports(torch.zeros(5)))
with torch._subclasses.FakeTensorMode():
    print(ops.add(torch.zeros(3, device="cuda")).device)
"""
    assert printed(both, code) == ["[2.0, 2.0] [1.0, 1.0] [2.0, 2.0]", "True False", "cuda:0"]
    files = {each.name for each in (both.installed.site / "mine").rglob("*")}
    assert "table.txt" in files and ".secret" not in files
    assert "from mine import twice" in both.installed.python.with_name("mine-twice").read_text()


def test_two_targets_of_a_build_folder_work_in_one_process(both):
    code = """
import importlib, sys, torch
packages = []
for target in ("gpu", "cpu"):
    sys.path.insert(0, f"generated/{target}/python")
    packages.append(importlib.import_module("ops"))
    for name in [name for name in sys.modules if name.startswith("ops")]:
        del sys.modules[name]
print(packages[1].add(torch.zeros(2)).tolist(), torch.ops.ops_cpu.add(torch.zeros(2)).tolist())
"""
    assert both.execute([sys.executable, "-c", code]).out == "[1.0, 1.0] [1.0, 1.0]\n"


def test_a_library_with_another_back_end_ships_itself_with_its_own_metadata(both):
    theirs = PYPROJECT.replace("orchestrator.wheel_backend", "setuptools.build_meta")
    both.write("pyproject.toml", theirs)
    assert "only its own back end knows its dynamic `dependencies`" in both.run("wheel", status=2).err
    theirs = theirs.replace('["dependencies"]', '["version"]').replace('version = "1"', 'dependencies = ["einops"]')
    both.write("pyproject.toml", theirs)
    assert "or give --version" in both.run("wheel", status=2).err
    wheel = zipfile.ZipFile(both.root / both.run("wheel", "--version", "2").out.splitlines()[-1])
    assert b"Requires-Dist: einops" in wheel.read("mine-2.dist-info/METADATA") and wheel.read("mine/data/table.txt")


def test_a_package_that_is_not_there_is_named(both):
    both.write("pyproject.toml", PYPROJECT.replace("src/mine", "src/min"))
    assert "`packages` has 'src/min', which is no Python package" in both.run("wheel", status=2).err


@pytest.mark.gpu
def test_each_device_runs_its_own_code_on_a_gpu(both):
    code = (
        "print(*(f(torch.zeros(2, device=d)).tolist() for d in ('cuda', 'cpu') for f in (ops.add, torch.ops.ops.add)))"
    )
    assert printed(both, code) == ["[2.0, 2.0] [2.0, 2.0] [1.0, 1.0] [1.0, 1.0]"]
