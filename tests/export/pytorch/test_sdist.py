"""What an sdist holds, and when there is none."""

import email
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.needs import REPOSITORY
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.slow]

PYPROJECT = """
[build-system]
requires = []
build-backend = "orchestrator.wheel_backend"

[project]
name = "demo"
version = "1"
readme = "docs/about.md"
dynamic = ["dependencies"]
"""
GENERATOR = """
import os

def make():
    {body}
    return '#include "value.h"\\nextern "C" void call(float *x) {{ *x = VALUE + %s; }}' % value
"""
OPTIONAL = "value = open({0!r}).read() if os.path.exists({0!r}) else 0"


def with_generator(project, body, **target):
    project.write("pyproject.toml", PYPROJECT)
    project.write("docs/about.md", "About")
    project.write("gen.py", GENERATOR.format(body=body))
    project.write("value.h", "#define VALUE 1")
    targets = {"cpu": {"toolchain": "host", **target}}
    project.manifest({"k": {"script": "gen.py", "function": "make"}}, targets, torch={"namespace": "demo"})
    project.write(".gitignore", "local*\n")
    project.execute(["git", "init", "--quiet"])


def hook(project, call, **options):
    return project.execute([sys.executable, "-c", f"from orchestrator.wheel_backend import *; {call}"], **options)


def test_it_holds_what_the_build_used_wherever_that_is_and_no_more(project, tmp_path):
    body = "import helper; os.path.exists('local.env'); value = open('.config/value').read() + open('link').read()"
    with_generator(project, body, include_dirs=["empty"])
    for name in ("helper.py", "notes.txt", "local.env", "LICENSE", ".venv/pyvenv.cfg", "../outside.txt"):
        project.write(name, "")
    project.write(".config/value", "2")
    project.write("dist/digit", "0")
    (project.root / "empty").mkdir()
    (project.root / "link").symlink_to("dist/digit")
    (project.root / "weights").symlink_to("../outside.txt")
    hook(project, "build_sdist('out')")
    with tarfile.open(project.root / "out/demo-1.tar.gz") as sdist:
        names = [name.partition("/")[2] for name in sdist.getnames()]
        assert sdist.getmember("demo-1/link").isfile()
        metadata = email.message_from_binary_file(sdist.extractfile("demo-1/PKG-INFO"))
    expected = ".config/value LICENSE PKG-INFO docs/about.md gen.py helper.py kernels.yaml link pyproject.toml value.h"
    assert [name for name in names if name != "empty"] == expected.split()
    assert metadata["Metadata-Version"] == "2.2" and "Requires-Dist" in metadata.get_all("Dynamic")

    project.execute(["tar", "xf", "out/demo-1.tar.gz", "-C", tmp_path])
    unpacked = Project(tmp_path / "demo-1")
    manifest = unpacked.root / "kernels.yaml"
    manifest.write_text(manifest.read_text().replace("cpu:", "other:"))
    assert "this sdist has the files of cpu, and may lack some of other's" in unpacked.run("wheel", status=2).err


@pytest.mark.parametrize(
    ("body", "told"),
    [
        (OPTIONAL.format("local.txt"), ["cpu gets other kernels: k would differ", "local.txt (ignored by git)"]),
        ("value = open('../outside.txt').read()", ["the build fails", "../outside.txt (outside the project)"]),
        (OPTIONAL.format("link"), ["gets other kernels", "link (a link out of the project)"]),
        ("value = open('PROJECT/docs/two').read()", ["the build still reads", "docs/two"]),
        ('value = \'0\\n#if __has_include("local.h")\\n#include "local.h"\\n#endif\\n\'', ["local.h (ignored by git)"]),
    ],
    ids=["ignored", "outside", "link", "absolute", "header"],
)
def test_it_is_refused_if_its_files_give_other_kernels(project, body, told):
    with_generator(project, body.replace("PROJECT", str(project.root)))
    for name in ("local.txt", "local.h", "../outside.txt", "docs/two"):
        project.write(name, "+2")
    (project.root / "link").symlink_to("../outside.txt")
    error = hook(project, "build_sdist('out')", status=1).err
    assert all(text in error for text in told), error
    assert not (project.root / "out").exists()


def test_a_kernels_own_file_outside_the_project_is_refused_at_once(project):
    with_generator(project, "value = 0")
    outside = project.write("../k.cpp", 'extern "C" void call(float *x) {}')
    project.manifest({"k": {"source": str(outside)}}, torch={"namespace": "demo"})
    result = hook(project, "build_sdist('out')", status=2)
    assert "../k.cpp (outside the project)" in result.err and not result.steps


@pytest.mark.package_index
def test_with_isolation_both_front_ends_give_one_wheel(project, tmp_path):
    """The target names this Python, which spares installing torch three times."""
    Project(tmp_path).execute([sys.executable, "-m", "build", "--wheel", "--outdir", "tool", REPOSITORY])
    (tool,) = tmp_path.glob("tool/*.whl")
    with_generator(project, "value = 2", python=sys.executable)
    project.write("pyproject.toml", PYPROJECT.replace("[]", f'["orchestrator @ {tool.as_uri()}"]'))
    project.env |= {"PIP_COMPILE": "false", "PATH": "/usr/bin:/bin"}
    project.execute([sys.executable, "-m", "build"])
    project.execute([sys.executable, "-m", "pip", "wheel", "--no-deps", "."])
    (wheel,) = project.root.glob("*.whl")
    assert wheel.read_bytes() == (project.root / "dist" / wheel.name).read_bytes()
    with zipfile.ZipFile(wheel) as archive:
        assert b"Requires-Dist: torch>=" in archive.read("demo-1.dist-info/METADATA")


def test_an_isolated_build_is_told_to_install_torch_and_tilelang(project):
    with_generator(project, "value = 0")
    project.write("gen.py", "import tilelang\n")
    # Every package of this environment but those two, as a front end's would be.
    site = project.root.with_name("site")
    project.execute([sys.executable, "-m", "venv", "--without-pip", site])
    (packages,) = site.glob("lib/*/site-packages")
    for each in Path(pytest.__file__).parents[1].iterdir():
        if not each.name.startswith(("torch", "tilelang")):
            (packages / each.name).symlink_to(each)
    asked = "import orchestrator.wheel_backend as b; print(b.get_requires_for_build_wheel())"
    assert project.execute([site / "bin/python", "-c", asked]).out == "['torch>=2.11', 'tilelang']\n"
    assert project.execute([sys.executable, "-c", asked]).out == "[]\n"
