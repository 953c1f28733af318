"""examples/torch_model, from a program on the JIT to a tuned wheel in an environment that has only torch."""

import json
import shutil
import sys
import venv
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement
from support.needs import REPOSITORY
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.slow]


def with_requirements(name, extras=()):
    yield (found := distribution(name))
    for each in map(Requirement, found.requires or ()):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield from with_requirements(each.name, each.extras)


def python_with_only_torch(folder):
    """Links stand for an install, which would take a minute."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for each in with_requirements("torch"):
        for top in {file.parts[0] for file in each.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(each.locate_file(top))
    return folder / "bin/python"


@pytest.mark.parametrize("target", ["cpu", pytest.param("hopper", marks=[pytest.mark.cuda, pytest.mark.gpu])])
def test_record_tune_wheel_install_and_compile(tmp_path, target):
    ignored = shutil.ignore_patterns("generated", "shapes", "tuned", "dist")
    project = Project(shutil.copytree(REPOSITORY / "examples/torch_model", tmp_path / "an example", ignore=ignored))
    project.env = {"TILELANG_CACHE_DIR": tmp_path / "jit", "TORCHINDUCTOR_CACHE_DIR": tmp_path / "inductor"}
    project.env |= {"CUDA_VISIBLE_DEVICES": ""} if target == "cpu" else {}
    project.run("record", "-o", "shapes", "--", sys.executable, "model.py", "--jit")
    assert json.loads((project.root / "shapes/linear.json").read_text())["rows"] == [
        {"n": 128, "k": 512, "relu": False, "x-count": 3},
        {"n": 512, "k": 128, "relu": True, "x-count": 3},
    ]
    tuned = project.run("tune", "-t", target).out
    assert f"tuned 2/2 {target}: linear [n=512 k=128 relu=true]" in tuned and "left out" not in tuned
    made = project.run("wheel", "-t", target)
    assert not made.err
    python = python_with_only_torch(tmp_path / "clean")
    project.execute(
        [sys.executable, "-m", "pip", "--python", python, "install", "--no-index", made.out.splitlines()[-1]],
        env={"PYTHONPATH": None},
    )
    user = Project(tmp_path / "user")
    user.env = project.env | {"PYTHONPATH": None, "TORCHINDUCTOR_COMPILE_THREADS": 1}
    shutil.copy(project.root / "model.py", user.root)
    absent = "from importlib.util import find_spec as f; assert not f('tilelang') and not f('orchestrator')"
    user.execute([python, "-c", absent])
    assert user.execute([python, "model.py"]).out.startswith(
        f"the reference's numbers on {'cpu' if target == 'cpu' else 'cuda'}"
    )
