"""`orchestrate wheel` and `pip wheel .`, judged by auditwheel, mypy and pip."""

import json
import re
import shutil
import sys
import tarfile
import zipfile

import pytest
from support.project import Project, source

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.xdist_group("operators"), pytest.mark.slow]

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
    user.write("torch.pyi", "class Tensor: ...\nclass dtype: ...")  # reading the real one takes mypy a minute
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
    targets = {name: {"toolchain": "host"} for name in "ab"}
    project.manifest({"k": {"source": "k.cpp"}}, targets, torch={"namespace": "small"})
    assert "no tensor's device can choose between the targets a and b" in error("--version", "1")
    project.manifest({"k": {"source": "k.cpp"}})
    assert "add `torch: {namespace: NAME}`" in error("--version", "1")


def metadata_in(path):
    with zipfile.ZipFile(path) as wheel:
        return wheel.read(next(name for name in wheel.namelist() if name.endswith("/METADATA"))).decode()


def test_it_has_only_the_dependencies_that_the_project_lets_installers_expect(project):
    def made(more):
        project.write("pyproject.toml", PYPROJECT + more)
        result = project.run("wheel")
        return re.findall("Requires-Dist: (.*)", metadata_in(project.root / result.out.splitlines()[-1])), result.err

    small(project)
    assert made('dynamic = ["dependencies"]') == (["torch>=2.11"], "")
    assert made('dependencies = ["Torch==2.13.*"]') == (["Torch==2.13.*"], "")
    required, warning = made('dependencies = ["numpy"]')
    assert required == ["numpy"] and 'add "torch>=2.11" to `dependencies`' in warning


def test_it_replaces_only_its_own_targets_wheel_and_needs_no_version(project):
    project.write("k.cpp", 'extern "C" void call(float *x) { *x = V; }')
    targets = {name: {"toolchain": "host", "flags": [f"-DV={value}"]} for value, name in enumerate("ab")}
    project.manifest({"k": {"source": "k.cpp"}}, targets, torch={"namespace": "small"})
    path = project.root / project.run("wheel", "-t", "a", "--version", "1").out.splitlines()[-1]
    before = path.read_bytes()
    assert (
        "is the wheel of a (host), and this one is of b"
        in project.run("wheel", "-t", "b", "--version", "1", status=2).err
    )
    assert path.read_bytes() == before
    project.run("wheel", "-t", "a", "--version", "1", "--set", "a.flags=-DV=7")
    assert path.read_bytes() != before

    # With no version, other code is another version to pip, and one wheel of each target stays.
    choices = (["-t", "a", "--set", "a.flags=-DV=7"], ["-t", "b"], ["-t", "a"])
    made = [project.run("wheel", *each, "-o", "bare").out.splitlines()[-1] for each in choices]
    assert len(set(made)) == 3 and {f"bare/{each.name}" for each in project.root.glob("bare/*")} == set(made[1:])


def test_it_names_no_folder_of_this_machine(project, tmp_path):
    project.write("lib/five.cpp", 'extern "C" int five() { return 5; }')
    project.execute(["g++", "-shared", "-fPIC", "lib/five.cpp", "-o", "lib/libfive.so"])
    project.write("k.cpp", 'extern "C" int five();\nextern "C" void call(float *x) { *x = five(); }')
    linked = ["lib/libfive.so", f"-Wl,-rpath,{project.root}/lib:$ORIGIN/beside:/opt/elsewhere"]
    target = {"toolchain": "host", "flags": ["-g"], "link_libraries": linked}
    project.manifest({"k": {"source": "k.cpp"}}, {"cpu": target}, torch={"namespace": "small"})
    with zipfile.ZipFile(project.root / project.run("wheel").out.splitlines()[-1]) as wheel:
        wheel.extractall(tmp_path / "site")
    library = tmp_path / "site/small/_operators.so"
    assert bytes(tmp_path) not in library.read_bytes() and b"/opt/elsewhere" not in library.read_bytes()
    (project.root / "lib").rename(library.with_name("beside"))
    program = "import small, torch; small.k(x := torch.zeros(1)); print(x.item())"
    assert project.execute([sys.executable, "-c", program], env={"PYTHONPATH": tmp_path / "site"}).out == "5.0\n"

    project.write(
        "k.cpp", f'#include <stdio.h>\nextern "C" void call(float *x) {{ fopen("{project.root}/table.bin", "r"); }}'
    )
    assert f"would name {project.root}/table.bin" in project.run("wheel", "--set", "cpu.link_libraries=m", status=1).err


@pytest.mark.cuda
def test_for_a_gpu_it_has_no_run_path_to_the_toolkit_and_says_which_driver_it_needs(project, tmp_path):
    project.write(
        "k.cu", '__global__ void one(float *x) { *x = 1; }\nextern "C" void call(float *x, cudaStream_t stream) {}'
    )
    target = {"toolchain": "cuda", "arch": "sm_90a", "cuda_runtime": "shared", "flags": ["-lineinfo"]}
    project.manifest({"k": {"source": "k.cu"}}, {"gpu": target}, torch={"namespace": "small"})
    path = project.root / project.run("wheel").out.splitlines()[-1]
    assert re.search(r"Requires-External: nvidia-driver \(>=5\d\d\)", metadata_in(path))
    with zipfile.ZipFile(path) as wheel:
        dynamic = project.execute(["readelf", "-d", wheel.extract("small/_operators.so", tmp_path)]).out
    assert "libcudart.so" in dynamic and "PATH" not in dynamic
