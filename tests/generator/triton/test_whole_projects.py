"""A Triton kernel gets what any other kernel gets."""

import shutil
import zipfile

import pytest
from support import tritons
from support.needs import REPOSITORY
from support.project import Project

pytestmark = [pytest.mark.triton, pytest.mark.cuda, pytest.mark.slow]


@pytest.fixture
def started(project):
    project.run("init", "--triton")
    manifest = project.root / "kernels.yaml"
    manifest.write_text(manifest.read_text().replace("sm_90a]}", f"sm_90a], python: '{tritons.NEWEST}'}}"))
    return project


def test_a_new_project_builds_and_another_checkout_takes_it_from_the_cache(started, tmp_path):
    other = Project(shutil.copytree(started.root, tmp_path / "other"))
    assert len(started.build("--cache", tmp_path / "cache").ran("codegen")) == 4
    steps = other.build("--cache", tmp_path / "cache").steps
    assert all("cached" in each for each in steps if each.startswith(("codegen", "compile")))
    assert other.archive("gpu").read_bytes() == started.archive("gpu").read_bytes()
    assert started.evaluate('add_find("fp16") != nullptr', 'add_find("bf16") != nullptr', target="gpu") == [1, 0]
    (source, *_) = started.exported("sources", "gpu")
    started.execute(["nvcc", "-std=c++20", "-c", source, "-o", "alone.o"])


def test_its_wheel_needs_no_triton_and_names_no_folder(started):
    started.write("kernels.yaml", (started.root / "kernels.yaml").read_text() + "torch: {namespace: demo}\n")
    wheel = started.run("wheel").out.splitlines()[-1]
    with zipfile.ZipFile(started.root / wheel) as packed:
        contents = b"".join(map(packed.read, packed.namelist()))
    assert b"\x7fELF\x02\x01\x01" in contents and b"import triton" not in contents and b"add.py" not in contents


def test_the_autotuners_configs_are_the_candidates(project, tmp_path):
    shutil.copytree(REPOSITORY / "tests/generator/triton/project", project.root, dirs_exist_ok=True)
    project.run("tune", "matmul", "-t", "gpu", "--prepare", "candidates", env={"TRITON_PYTHON": tritons.NEWEST})
    listed = "".join(path.read_text() for path in project.root.glob("candidates/**/*.json"))
    assert all(f'"BM": {size}' in listed.replace("\\", "") for size in (64, 128))


@pytest.fixture(scope="module")
def norms(tmp_path_factory):
    project = Project(shutil.copytree(REPOSITORY / "examples/two_languages", tmp_path_factory.mktemp("two") / "p"))
    manifest = project.root / "kernels.yaml"
    manifest.write_text(manifest.read_text().replace("sm_90a]}", f"sm_90a], python: '{tritons.NEWEST}'}}"))
    project.execute(["cmake", "-B", "build", f"-DOrchestrator_DIR={project.run('--cmake-dir').out.strip()}"])
    project.execute(["cmake", "--build", "build"])
    return project


@pytest.mark.tilelang
@pytest.mark.cmake
@pytest.mark.xdist_group("two languages")
class TestTheExample:
    def test_it_links_a_kernel_of_each_language_and_no_python(self, norms):
        assert {"square_call", "row_sum_call"} <= set(norms.execute(["nm", "build/norms"]).out.split())
        assert not [word for word in ("python", "triton", "tvm") if word in norms.execute(["ldd", "build/norms"]).out]

    @pytest.mark.gpu
    def test_it_runs_on_a_gpu(self, norms):
        assert norms.execute(["build/norms"]).out == "5 50\n"
