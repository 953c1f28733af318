import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.ascend import ASCEND_PYTHON, NO_CANN, StandInCann
from support.needs import REPOSITORY
from support.project import Project, source
from support.runtime import scaling

import orchestrator
from orchestrator import KernelTable, LoadError, OrchestratorError

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("runtime_compile")]

DEVICE_KERNEL = 'extern "C" __global__ __aicore__ void kernel_entry(__gm__ long *args) { args[0] = 0x1122334455; }\n'
CONSTANT = (0x1122334455).to_bytes(5, "little")
ODD_NAME = "-a b;$(touch hacked)'.cpp"


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("ORCHESTRATOR_COMPILE_CACHE", str(project.root / "cache"))
    project.env["ORCHESTRATOR_COMPILE_CACHE"] = project.root / "cache"
    return project


@pytest.fixture
def calls(project, monkeypatch):
    """Gives the compiler's command lines since it was last asked, its version queries included."""
    log = project.write("calls.log", "")
    compiler = project.write("counting-c++", f'#!/bin/sh\necho "$@" >> {log}\nexec g++ "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CXX", str(compiler))

    def since():
        lines = log.read_text().splitlines()
        log.write_text("")
        return lines

    return since


def test_results_are_kept_by_content(project, calls):
    project.write("add.cpp", source("VALUE + MORE", '#include "value.h"'))
    project.write("include/value.h", "#define VALUE 1\n")
    options = {"include_dirs": ["include"], "flags": ["-DMORE=10"]}
    first = project.run("compile", "add.cpp", "-I", "include", "-DMORE=10").out.strip()
    assert first.endswith("/add.o") and calls()
    assert orchestrator.compile("add.cpp", **options) == first
    table = KernelTable(**options)
    assert (table.load(0, first)(), table.compile_and_load(1, "add.cpp")()) == (11, 11)
    assert calls() == []
    for header, value in [("include/value.h", 2), ("value.h", 3)]:  # the second hides the first
        project.write(header, f"#define VALUE {value}\n")
        assert table.compile_and_load(1, "add.cpp")() == value + 10
        assert calls()
    (project.root / "value.h").unlink()
    project.write("include/value.h", "#define VALUE 1\n")
    assert (orchestrator.compile("add.cpp", **options), calls()) == (first, [])
    assert table.compile_and_load(2, "add.cpp", flags=["-DMORE=20"])() == 21
    Path(first).write_bytes(b"damaged")
    assert table.load(0, orchestrator.compile("add.cpp", **options))() == 11


def test_equal_sources_in_other_folders_and_threads_compile_once(project, calls):
    paths = [project.write(f"{number}/one.cpp", 'extern "C" int only() { return 1; }') for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(orchestrator.compile, paths))) == 1
    assert sum(" -c " in line for line in calls()) == 1


def test_a_table_loads_objects_that_others_made(project):
    project.write("scale.cpp", scaling())
    project.manifest({"scale": {"source": "scale.cpp", "kernel_name": "renamed"}})
    project.build()
    project.execute(["g++", "-c", "-fPIC", "scale.cpp", "-o", "theirs.o"])
    table, x = KernelTable(), np.ones(3, np.float32)
    table.load(1023, "generated/cpu/kernels/scale/scale.o")(x, x, 2)
    with pytest.raises(LoadError, match=r"give its entry's `prototype`.* It defines call"):
        table.load(7, "theirs.o")
    table.load(7, "theirs.o", prototype="int call(float *x, float *out, float factor, int n);")
    table[7](x, x, 3, 2)
    assert (x.tolist(), list(table)) == ([6, 6, 2], [7, 1023])
    project.write("short.o", (project.root / "theirs.o").read_bytes()[:200])
    for func_id, file, message in [
        (1024, "theirs.o", "from 0 to 1023"),
        (7, "gone.o", "was not found"),
        (7, "scale.cpp", "use compile_and_load"),
        (7, "short.o", "cut short"),
    ]:
        with pytest.raises(OrchestratorError, match=message):
            table.load(func_id, file)
    assert table[7].symbol == "call"


@pytest.mark.lld
def test_a_device_binary_is_handed_to_the_runtime(project, monkeypatch):
    cann = StandInCann(project.root / "cann")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(cann.root))
    monkeypatch.setenv("PTO_ISA_ROOT", str(cann.pto))
    project.write("kernel.cpp", DEVICE_KERNEL)
    uploads = []
    table = KernelTable("aicore", "a3", upload=lambda func_id, code: uploads.append((func_id, code)) or 0x1000)
    binary = table.compile_and_load(3, "kernel.cpp", core="aic")
    assert CONSTANT in binary.code and len(binary.code) < 64 and binary.address == 0x1000
    table.load(4, orchestrator.compile("kernel.cpp", "aicore", "a3", core="aic"))
    assert uploads == [(3, binary.code), (4, binary.code)]
    (command,) = cann.calls()
    assert "--cce-aicore-arch=dav-c220-cube" in command
    project.write("calls.cpp", 'void other(); extern "C" void kernel_entry() { other(); }')
    project.execute(["g++", "-c", "calls.cpp"])
    with pytest.raises(LoadError, match="is not linked"):
        table.load(5, "calls.o")


HOST = r"""
#include <cstdio>
#include <orchestrator/runtime.hpp>
// Arguments: python, toolchain, and pairs of an action and a file.
int main(int count, char **words) {
  orchestrator::Options options;
  options.command = {words[1], "-m", "orchestrator"};
  options.toolchain = words[2];
  orchestrator::Upload upload;
  if (options.toolchain == "aicore") {
    options.arch = "a3", options.core = "aiv";
    upload = [](int id, const uint8_t *code, size_t size, uint64_t *address) {
      for (size_t i = 0; i < size; ++i) printf("%02x", code[i]);
      *address = 4096 + id;
      return getenv("REFUSE") ? 9 : 0;
    };
  }
  orchestrator::KernelTable table(upload);
  std::string object, error;
  for (int i = 3; i < count; i += 2) {
    std::string action = words[i], file = words[i + 1];
    int status = action == "both" ? table.compile_and_load(5, file, options, &error)
                 : action == "load" ? table.load(5, file, options, &error)
                 : action == "far" ? table.load(1024, file, options, &error)
                 : action == "move" ? rename(file.c_str(), "moved/one.so")
                 : orchestrator::compile(file, options, &object, &error);
    if (action == "compile" && !status) status = table.load(5, object, options, &error);
    if (status) printf("error %d: %s\n", status, error.c_str());
    else if (action != "move") printf(" %d\n", upload ? int(table.address(5)) : table.function<int()>(5)());
  }
}
"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("host"))
    project.write("host.cpp", HOST.encode())
    include = project.run("--include-dir").out.strip()
    project.execute(["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{include}", "host.cpp", "-ldl"])
    return project.root / "a.out"


def test_cxx_compiles_and_loads_with_no_shell(project, host):
    project.write(ODD_NAME, source(7))
    project.write("bad.cpp", source("undeclared"))
    actions = [
        "both",
        ODD_NAME,
        "compile",
        ODD_NAME,
        "both",
        "gone.cpp",
        "far",
        "x",
        "load",
        "gone.o",
        "both",
        "bad.cpp",
    ]
    lines = project.execute([host, sys.executable, "host", *actions]).out.splitlines()
    assert lines[:6] == [
        " 7",
        " 7",
        f"error 2: the source {project.root}/gone.cpp was not found",
        "error 2: the func_id is 1024, but must be from 0 to 1023",
        "error 2: the object gone.o was not found",
        f"error 1: cannot compile {project.root}/bad.cpp: the compiler exited with status 1",
    ]
    assert any(f"{project.root}/bad.cpp:2:" in line and "undeclared" in line for line in lines)
    assert not list(project.root.rglob("hacked"))
    assert "error 3: cannot run nothing" in project.execute([host, "nothing", "host", "both", "x"]).out


def test_cxx_loads_a_replaced_library_anew_without_python(project, host):
    for number in (1, 2):
        project.write("one.cpp", f'extern "C" int one_call() {{ return {number}; }}')
        project.execute(["g++", "-shared", "-fPIC", "one.cpp", "-o", f"{number}.so"])
    project.write("moved/short.so", (project.root / "1.so").read_bytes()[:3000])
    actions = ["move", "1.so", "load", "moved/one.so", "move", "2.so", "load", "moved/one.so", "load", "moved/short.so"]
    out = project.execute([host, "nothing", "host", *actions]).out
    assert out.startswith(" 1\n 2\nerror 4: moved/short.so is damaged")


@pytest.mark.lld
def test_cxx_uploads_a_device_binary_or_says_what_is_missing(project, host):
    cann = StandInCann(project.root / "cann")
    project.write("kernel.cpp", DEVICE_KERNEL)

    def run(env, *more):
        return project.execute([host, sys.executable, "aicore", "both", "kernel.cpp", *more], env=env).out

    first, second = run(cann.env, "compile", "kernel.cpp").splitlines()
    assert first == second and CONSTANT.hex() in first and first.endswith(" 4101")
    assert "error 5: uploading" in run(cann.env | {"REFUSE": 1})
    assert "set ASCEND_HOME_PATH" in run(NO_CANN)
    assert "the PTO headers were not found" in run(cann.env | {"PTO_ISA_ROOT": None})
    shutil.rmtree(cann.root / "bin")
    assert "ccec or bisheng was not found" in run(cann.env)


@pytest.mark.clang
@pytest.mark.tilelang_ascend
@pytest.mark.slow
def test_the_task_graph_example(project):
    path = f"{Path(sys.executable).parent}:{project.environment()['PATH']}"
    script = REPOSITORY / "examples" / "task_graph" / "run.sh"
    lines = project.execute([script], env={"PATH": path, "ASCEND_PYTHON": ASCEND_PYTHON}).out.splitlines()
    assert [line[0] for line in lines[:4]] == ["c", "d", "e", "f"]
    assert lines[4] == "f[0] = 42; 1024 of 1024 elements are right"
