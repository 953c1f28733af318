"""The command line, and what a build leaves for an outer one."""

import json
import os
import sys

import pytest
from support.needs import REPOSITORY
from support.project import Project, script, source

import orchestrator
from orchestrator.driver.build.jobs import default_jobs
from orchestrator.plan.groups import stable_groups

NO_NVCC = {"toolchain": "cuda", "arch": "sm_80", "compiler": "/nowhere/nvcc"}


@pytest.fixture
def two(project):
    """A single kernel with a wrapper, and a family."""
    project.write("add.cpp", source(1))
    project.write("gen.py", script())
    project.write("wrapper.cpp", '#include "lib.h"\nint wrapped() { return TL_ADD_ENTRY() + WIDTH; }')
    kernels = {
        "add": {"source": "add.cpp", "wrappers": ["wrapper.cpp"], "defines": {"WIDTH": 64}},
        "gen": {"script": "gen.py", "variants": {"n": [2, 3]}},
    }
    project.manifest(kernels, {"cpu": {"toolchain": "host"}, "gpu": NO_NVCC}, library="lib", macro_prefix="TL")
    return project


@pytest.mark.cxx
def test_the_outputs_are_where_the_contract_says(two):
    summary = two.build().out
    assert "skipped gpu: the target's `compiler` is '/nowhere/nvcc'" in summary
    assert "cpu: generated/cpu/liblib.a (3 variants)" in summary
    folder = two.generated / "cpu"
    assert two.symbols() == ["add_call", "gen_find", "gen_n2_call", "gen_n3_call", "gen_variants"]
    assert two.exported("definitions") == [
        "TL_ADD_ENTRY=add_call",
        "WIDTH=64",
        "TL_GEN_ENTRY=gen_has_variants_so_look_one_up_with_TL_GEN_FIND",
        "TL_GEN_FIND=gen_find",
    ]
    assert two.exported("wrappers") == [str(two.root / "wrapper.cpp")]
    assert two.exported("include_dirs") == [str(folder / "include")]
    assert [os.path.basename(path) for path in two.exported("sources")] == ["add.cpp", "gen_n2.cpp", "gen_n3.cpp"]
    program = two.write("main.cpp", '#include "lib.h"\nint main() { return add_call() + gen_find(3)(); }')
    two.execute(["g++", f"-I{folder}/include", program, *two.exported("objects"), "-o", "main"])
    two.execute(["./main"], status=4)
    two.execute([two.link("int wrapped(); int main() { return wrapped(); }")], status=65)
    commands = json.loads((two.generated / "compile_commands.json").read_text())
    assert [entry["file"] for entry in commands] == two.exported("sources")
    two.execute([*commands[0]["arguments"], "-o", "again.o"], cwd=commands[0]["directory"])


@pytest.mark.cxx
def test_the_registry_keeps_its_released_form(two):
    two.build()
    released = json.loads((REPOSITORY / "tests/released/registry-1.json").read_text())

    def holds(old, new):  # later releases may add keys
        if isinstance(old, dict):
            return all(key in new and holds(value, new[key]) for key, value in old.items())
        return len(old) == len(new) and all(map(holds, old, new)) if isinstance(old, list) else old == new

    assert holds(released, two.registry())
    assert json.loads(two.run("list", "--json", "-t", "cpu").out)["targets"]["cpu"] == two.registry()


@pytest.mark.cxx
def test_two_libraries_or_two_targets_fit_in_one_program(two):
    targets = {"a": {"toolchain": "host", "symbol_prefix": "a_"}, "b": {"toolchain": "host", "flags": ["-DB=5"]}}
    two.write("add.cpp", source("helper()", "#ifndef B\n#define B 1\n#endif\ninline int helper() { return B; }"))
    two.manifest({"add": {"source": "add.cpp"}}, targets, symbol_prefix="b_")
    two.build()
    text = '#include "a/include/kernels.h"\n#include "b/include/kernels.h"\n'
    text += "int main() { return a_add_call() * 10 + b_add_call(); }"
    two.execute(["g++", "-Igenerated", two.write("main.cpp", text), two.archive("a"), two.archive("b"), "-o", "main"])
    two.execute(["./main"], status=15)


@pytest.mark.cxx
def test_a_partial_build_builds_no_more_and_leaves_the_exports_alone(two):
    two.build()
    before = two.registry()
    two.write("gen.py", script("value += 10"))
    two.write("add.cpp", source(7))
    assert two.build("gen:n=3", "-t", "cpu", "--until", "codegen").steps == ["codegen gen [n=3]"]
    assert two.build("add").steps == ["compile add", "rename add"]
    assert two.registry() == before and not two.archive().exists()
    assert two.build().ran("codegen") == ["gen [n=2]"]
    assert two.evaluate("add_call()", "gen_find(3)()") == [7, 13]


def test_codegen_needs_no_compiler(two):
    assert two.build("-t", "gpu", "--until", "codegen").ran("codegen") == ["gen [n=2]", "gen [n=3]"]
    assert "cannot build the target gpu" in two.build("-t", "gpu", status=2).err
    assert "there is nothing to build" in two.build("--set", "cpu.compiler=absent-c++", status=2).err


@pytest.mark.clang
def test_set_overrides_a_target_and_the_manifest_is_found_from_below(two):
    two.write("add.cpp", source("__clang_major__ + EXTRA"))
    below = two.write("a/b/file", "").parent
    two.build("--set", "cpu.compiler=clang++-19", "--set", "cpu.flags=-DEXTRA=100 -O1", cwd=below)
    assert two.value("add") == 119


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "-t", "cpuu"], "no target 'cpuu'; did you mean 'cpu'?"),
        (["build", "gne", "--until", "codegen"], "no kernel 'gne'; did you mean 'gen'?"),
        (["show", "gen:n4"], "has no variant 'n4'"),
        (["show", "gen"], "has 2 variants; name one: gen:n2, gen:n3"),
        (["show", "add", "--lowered"], "is hand-written"),
        (["build", "-f", "absent.yaml"], "there is no manifest"),
        (["build", "-j", "0"], "is not a number of jobs"),
        (["build", "--set", "compiler=g++"], "write TARGET.KEY=VALUE"),
        (["validate", "--set", "cpu.compilr=g++"], "did you mean 'compiler'?"),
    ],
)
def test_a_wrong_command_line_exits_2(two, arguments, message):
    assert message in two.run(*arguments, status=2).err


def test_list_and_validate_need_no_build_and_make_no_folder(two):
    listing = two.run("list").out
    assert "add_call (not built yet)" in listing and "gen_n3_call  n=3" in listing and "kernels.yaml:" in listing
    assert "gpu: 2 kernels, 3 variants; cannot be built here" in two.run("validate").out
    assert two.run("--version").out == f"orchestrate {orchestrator.__version__}\n"
    assert not two.generated.exists()


@pytest.mark.cxx
def test_a_build_with_nothing_to_do_reads_no_manifest_and_planning_imports_no_tilelang(two):
    code = "import sys; from orchestrator.cli import main; main(['build']); print(*sys.modules)"
    first, second = (set(two.execute([sys.executable, "-c", code]).out.splitlines()[-1].split()) for _ in range(2))
    assert {"pydantic", "yaml"} < first and not {"tilelang", "torch", "distributed", "obstore"} & first
    assert not {"pydantic", "yaml", "subprocess", "dataclasses"} & second


def test_groups_depend_on_no_order_and_a_new_key_changes_one():
    keys = [f"n{number}" for number in range(600)]
    groups = stable_groups(keys, 32)
    assert sorted(key for group in groups.values() for key in group) == sorted(keys)
    assert max(map(len, groups.values())) <= 32 and len(groups) < 40
    assert {name: sorted(group) for name, group in stable_groups(keys[::-1], 32).items()} == {
        name: sorted(group) for name, group in groups.items()
    }
    for new in range(600, 640):
        after = stable_groups([*keys, f"n{new}"], 32)
        assert sum(after.get(name) != group for name, group in groups.items()) == 1


@pytest.mark.parametrize(
    ("files", "jobs"),
    [
        ({}, 64),
        ({"sys/fs/cgroup/a/cpu.max": "250000 100000", "sys/fs/cgroup/a/b/cpu.max": "max 100000"}, 3),
        (
            {
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "500000",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            5,
        ),
        ({"proc/meminfo": "MemTotal: 99999999 kB\nMemAvailable:  7340032 kB"}, 7),
        ({"proc/meminfo": "MemAvailable: 10 kB"}, 1),
        (
            {
                "sys/fs/cgroup/a/memory.max": str(8 << 30),
                "sys/fs/cgroup/a/memory.current": str(6 << 30),
                "sys/fs/cgroup/a/memory.stat": f"anon 1\ninactive_file {2 << 30}",
            },
            4,
        ),
    ],
)
def test_the_default_jobs_respect_affinity_quotas_and_memory(project, monkeypatch, files, jobs):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    for name, text in {"proc/self/cgroup": "2:cpu,cpuacct:/docker/x\n0::/a/b", **files}.items():
        project.write(name, text)
    assert default_jobs(1024, str(project.root)) == jobs


@pytest.mark.cxx
@pytest.mark.package_index
@pytest.mark.slow
def test_installed_from_a_wheel_and_from_git_it_builds_elsewhere(two, tmp_path):
    scratch = Project(tmp_path / "install")
    scratch.execute([sys.executable, "-m", "venv", "--without-pip", "venv"])
    pip = [sys.executable, "-m", "pip", "--python", "venv/bin/python"]
    scratch.execute([sys.executable, "-m", "build", "--wheel", "--outdir", scratch.root, REPOSITORY])
    (wheel,) = scratch.root.glob("*.whl")
    for origin in (wheel, f"git+{REPOSITORY.as_uri()}"):
        scratch.execute([*pip, "uninstall", "--quiet", "--yes", "orchestrator"])
        scratch.execute([*pip, "install", "--quiet", "--no-compile", origin])
        for command in ("clean", "build"):
            two.execute([scratch.root / "venv/bin/orchestrate", command])
        assert two.evaluate("add_call()", "gen_find(2)()") == [1, 2]
        assert str(REPOSITORY) not in (two.generated / "build.ninja").read_text()
