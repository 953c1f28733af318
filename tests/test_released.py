"""Every later commit keeps what each release had: its names, what it wrote, and what users stored with it."""

import json
import shutil
import sys

import pytest
from support.needs import RELEASES
from support.outer import Outer, printing
from support.released import SAMPLES, built_and_installed, commands, python_names, sample_project, texts_in

import orchestrator
from orchestrator.remote.cache import entries


@pytest.fixture(params=RELEASES)
def frozen(request):
    """The folder of one release's samples, which is named after its commit."""
    return SAMPLES / request.param


@pytest.fixture
def interface(frozen):
    return json.loads((frozen / "interface.json").read_text())


@pytest.fixture
def sample(tmp_path):
    return sample_project(tmp_path / "sample")


def test_python_names_take_the_same_arguments(interface):
    now = python_names()
    for name, released in interface["python"].items():
        assert [each for each in now[name] if each in released] == released, name
        added = [each for each in now[name] if each not in released and not name.endswith("Error")]
        assert all("=" in each and now[name].index(each) >= len(released) - 1 for each in added), name


def test_commands_take_the_same_flags(interface):
    now = commands()
    assert {name: [each for each in flags if each in now[name]] for name, flags in interface["commands"].items()} == (
        interface["commands"]
    )


@pytest.mark.cxx
def test_a_released_manifest_gives_the_same_exports_and_prefix(sample, frozen):
    for kind, files in built_and_installed(sample).items():
        released = texts_in(frozen / kind, sample)
        ledger = "share/sample/installed.txt"  # a later release may install more
        assert set(released.pop(ledger, "").splitlines()) <= set(files.get(ledger, "").splitlines())
        assert {name: files.get(name) for name in released} == released


@pytest.fixture
def prefix(sample, frozen, tmp_path):
    """The frozen prefix, with binaries that g++ makes from the sample's sources alone."""
    folder = shutil.copytree(frozen / "prefix", tmp_path / "prefix")
    sample.execute(["g++", "-fPIC", "-c", "answer.cpp", "-Drun=s_answer_call"])
    for variant in json.loads((folder / "share/sample/registry.json").read_text())["kernels"]["scale"]["variants"]:
        source = f"{variant['key']}.cpp"
        options = [f"--{name}={value}" for name, value in variant["params"].items()]
        sample.execute([sys.executable, "scale.py", "--output", source, *options])
        names = [f"-Dcall={variant['symbol']}", f"-Dget_last_error={variant['last_error_symbol']}"]
        sample.execute(["g++", "-fPIC", "-c", source, *names])
    sample.execute(["g++", "-shared", "-o", folder / "lib/libsample.so", *sample.root.glob("*.o")])
    sample.execute(["ar", "qc", folder / "lib/libsample.a", *sample.root.glob("*.o")])
    return folder


@pytest.mark.cxx
@pytest.mark.tilelang
def test_a_released_prefix_loads_and_verifies(sample, prefix):
    import torch

    x, out = torch.ones(3, 2), torch.empty(3, 2)
    orchestrator.load("scale", {"width": 1, "factor": 2.5}, prefix=prefix)(x, out)
    assert out.eq(2.5).all()
    assert orchestrator.load("answer", prefix=prefix)() == 42
    assert sample.run("verify", "--prefix", prefix).out.endswith("3 passed, 0 failed, 1 skipped\n")


@pytest.mark.cxx
@pytest.mark.cmake
def test_a_released_prefix_links_through_cmake(project, prefix):
    project.write("main.cpp", printing("wrapped()", header="wrapper.h"))
    outer = Outer(project).lists("""
        find_package(sample CONFIG REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE sample::wrappers)
        """)
    outer.configure(f"-DCMAKE_PREFIX_PATH={prefix}")
    assert outer.rebuilt_output() == [str(42 + 64 + len("two words") + 1)]


def test_released_cache_entries_open_whole(sample, frozen, tmp_path):
    cache = shutil.copytree(frozen / "cache", tmp_path / "cache")
    stored = {str(path.relative_to(cache)): path.read_bytes() for path in cache.rglob("*") if path.is_file()}
    payloads = {name: entries.unseal(name, content) for name, content in stored.items()}
    (step,), (result,) = ([p for name, p in payloads.items() if kind in name] for kind in ("/steps/", "/results/"))
    (candidate,) = entries.decode_candidates(step)
    assert "file:${project}/scale.py" in candidate.own
    assert all(entries.decode_group(payloads[entries.object_name("groups", name)], name) for name in candidate.groups)
    assert b"out[i] = x[i] * 2.5;" in entries.decode_result(result, 2).outputs[0]
    stats = json.loads(sample.run("cache", "stats", "--json", "--cache", cache).out)
    assert (stats["results"], stats["objects"], stats["bytes_in_other_formats"]) == (1, len(stored), 0)
    assert "warning" not in sample.build("--until", "codegen", "--cache", cache).err
