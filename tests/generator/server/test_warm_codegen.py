"""A warm generator behaves as under `python script.py`.

These use a small package called tilelang, which logs each import. test_tilelang_kernels.py uses the real one.
"""

import json
import os
import signal
import sys

import pytest
from support.project import script
from support.waiting import is_running, wait_until

TILELANG = """\
import os, sys, tomllib_like
with open(os.environ["IMPORT_LOG"], "a") as log:
    print(os.getpid(), file=log)
SETTING = os.environ.get("SETTING", "default")
HELPER = tomllib_like.WHOSE
os.environ["SET_BY_IMPORT"] = "1"
sys.path.insert(0, "/added/by/import")
from . import engine
"""


@pytest.fixture
def imports(project, tmp_path):
    """Returns a function that gives the ids of the processes that have imported tilelang."""
    site = "../site-packages"
    project.write(f"{site}/tilelang/__init__.py", TILELANG)
    project.write(f"{site}/tilelang/engine.py", "def lower(): pass")
    for name in ("language", "jit/__init__", "jit/adapter/__init__", "jit/adapter/wrapper"):
        project.write(f"{site}/tilelang/{name}.py", "")
    project.write(f"{site}/tomllib_like.py", "WHOSE = 'installed'")
    log = tmp_path / "imports.log"
    log.touch()
    project.env.update(PYTHONPATH=tmp_path / "site-packages", IMPORT_LOG=log)
    return lambda: [int(pid) for pid in log.read_text().split()]


def generate(project, body, count=3, *options, **keys):
    """Returns the value that each variant's generator came to."""
    project.write("gen.py", script(body))
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": list(range(count))}, **keys}})
    project.build("--until", "codegen", *options)
    files = sorted(project.generated.rglob("*.lowered.cpp"))
    return [file.read_text().partition("return ")[2].rpartition(";")[0] for file in files]


def test_one_import_serves_every_variant_and_target_and_ends_with_the_build(project, imports):
    project.write("gen.py", script("import tilelang.language as T\nvalue = os.environ['ORCHESTRATOR_TARGET']"))
    targets = {"cpu": {"toolchain": "host"}, "gpu": {"toolchain": "cuda", "arch": "sm_80"}}
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": [1, 2, 3]}}}, targets)
    project.build("--until", "codegen", "-j", "4")
    assert len(imports()) == 1 and not is_running(imports()[0])
    assert "return gpu;" in (project.generated / "gpu/kernels/gen/gen_n2.lowered.cu").read_text()


def test_a_child_imports_none_of_our_code_again(project, imports):
    project.env["PYTHONPROFILEIMPORTTIME"] = 1
    generate(project, "import tilelang, colorsys, orchestrator.backends.host.lowering", 1)
    (log,) = project.generated.rglob("*.codegen.log")
    assert "colorsys" in log.read_text() and "orchestrator" not in log.read_text()


@pytest.mark.cxx
def test_plain_ninja_is_warm_too(project, imports):
    generate(project, "import tilelang")
    project.write("gen.py", script("import tilelang  # edited"))
    project.ninja()
    assert len(imports()) == 2
    wait_until(lambda: not is_running(imports()[1]), 10)


def test_a_script_that_never_imports_tilelang_does_not_pay_for_it(project, imports):
    assert generate(project, "value = 'tilelang' in sys.modules") == ["False"] * 3
    assert imports() == []


def test_an_import_through_a_helper_is_warm(project, imports):
    project.write("helper.py", "def load():\n    import tilelang\n    return tilelang.SETTING")
    assert generate(project, "import helper; value = helper.load()") == ["default"] * 3
    assert len(imports()) == 1


OBSERVER = """\
import atexit, json, os, sys, threading, time
before = ["tilelang" in sys.modules, "SET_BY_IMPORT" in os.environ, list(sys.path)]
import tilelang
seen = [before, sys.argv[0], sys.argv[3:], __name__, __file__, __package__, os.getcwd(), sys.path, sys.stdin.read()]
seen += [os.environ["SET_BY_IMPORT"], hash("text"), sys.modules["__main__"].__dict__ is globals()]
print("to stdout"); print("to stderr", file=sys.stderr)
never_closed = open(sys.argv[2], "w")
never_closed.write(json.dumps(seen))
threading.Thread(target=lambda: (time.sleep(0.1), never_closed.write(" thread"))).start()
atexit.register(never_closed.write, " atexit")
"""


@pytest.mark.parametrize("warm", [True, False])
@pytest.mark.parametrize("origin", ["script", "module"])
def test_a_generator_sees_what_python_would_show_it(project, imports, warm, origin):
    path = project.write("sub/gen.py", OBSERVER)
    named, typed = ("sub/gen.py", [path]) if origin == "script" else ("sub.gen", ["-m", "sub.gen"])
    project.manifest({"gen": {origin: named, "codegen_args": ["a b"], "warm": warm}})
    project.build("--until", "codegen")
    project.execute([sys.executable, *typed, "--output", "direct", "a b"], env={"PYTHONHASHSEED": "0"})
    folder = project.generated / "cpu/kernels/gen"
    assert (folder / "gen.lowered.cpp").read_text() == (project.root / "direct").read_text()
    assert sorted((folder / "gen.codegen.log").read_text().splitlines()) == ["to stderr", "to stdout"]


@pytest.mark.parametrize(
    ("before", "files", "expected"),
    [
        ("os.environ['SETTING'] = 'mine'", {}, "mine installed"),
        ("", {"tomllib_like.py": "WHOSE = 'mine'"}, "default mine"),
        ("sys.path.insert(0, 'lib')", {"lib/tomllib_like.py": "WHOSE = 'mine'"}, "default mine"),
        ("sys.modules['tomllib_like'] = type('Stub', (), {'WHOSE': 'mine'})", {}, "default mine"),
    ],
)
def test_a_script_that_a_warm_import_would_change_gets_a_fresh_interpreter(project, imports, before, files, expected):
    for name, text in files.items():
        project.write(name, text)
    body = f"{before}\nimport tilelang\nvalue = tilelang.SETTING + ' ' + tilelang.HELPER"
    assert generate(project, body) == [expected] * 3
    assert generate(project, body, 4) == [expected] * 4
    assert len(imports()) == 1 + 3 + 1, "the second build remembers, and starts no server"


def test_a_harmless_change_of_the_path_stays_warm(project, imports):
    project.write("lib/sizes.py", "N = 5")
    assert generate(project, "sys.path.insert(0, 'lib')\nimport tilelang\nfrom sizes import N as value") == ["5"] * 3
    assert len(imports()) == 1


def test_what_the_import_read_is_an_input(project, imports):
    body = "import tilelang\nvalue = tilelang.SETTING + ' ' + tilelang.HELPER"
    assert generate(project, body, 1) == ["default installed"]
    project.env["SETTING"] = "set"
    assert generate(project, body, 1) == ["set installed"]
    project.write("../site-packages/tomllib_like.py", "WHOSE = 'upgraded'")
    assert generate(project, body, 1) == ["set upgraded"]
    project.write("tomllib_like.py", "WHOSE = 'mine'")
    assert generate(project, body, 1) == ["set mine"]


def test_one_generator_does_not_see_anothers_changes(project, imports):
    body = """
        import tilelang
        value = (os.environ.get("LEAK"), hasattr(tilelang, "leak"), "/leak" in sys.path)
        os.environ["LEAK"] = tilelang.leak = "x"
        sys.path.append("/leak")
    """
    assert generate(project, body, 3, "-j", "1") == ["(None, False, False)"] * 3


def test_the_build_recovers_when_the_server_dies(project, imports):
    body = "import tilelang\nif args.n == 1 and os.system('mkdir once') == 0:\n"
    body += "    os.kill(os.getppid(), 9); __import__('time').sleep(600)"
    assert generate(project, body, 4, "-j", "1") == ["0", "1", "2", "3"]


def test_an_import_that_fails_shows_its_error(project, imports):
    project.write("../site-packages/tomllib_like.py", "raise ImportError('libz3.so is missing')")
    project.write("gen.py", script("import tilelang"))
    project.manifest({"gen": {"script": "gen.py"}})
    assert "libz3.so is missing" in project.build("--until", "codegen", status=1).err


def test_a_warm_generator_that_hangs_is_ended(project, imports):
    project.write("gen.py", script("import tilelang, time\ntime.sleep(600)"))
    project.manifest({"gen": {"script": "gen.py", "timeout": 0.3}})
    assert "was ended after its timeout" in project.build("--until", "codegen", status=1).err


def test_functions_and_methods_that_return_text(project):
    text = "def f(n, name='x'): return f'{n!r} {name}'\nclass K:\n    def method(self, n): return f(n, 'method')\n"
    project.write("pkg/gen.py", text)
    project.write("pkg/relative.py", "from .gen import f")
    kernels = {
        "a": {"script": "pkg/gen.py", "function": "f", "codegen_args": {"n": 1.5, "name": "{target}"}},
        "b": {"module": "pkg.gen", "function": "K.method", "codegen_args": [[1, 2]]},
        "c": {"script": "pkg/relative.py", "function": "f", "codegen_args": {"n": True}},
    }
    project.manifest(kernels)
    project.build("--until", "codegen")
    texts = [file.read_text() for file in sorted(project.generated.rglob("*.lowered.cpp"))]
    assert texts == ["1.5 cpu", "[1, 2] method", "True x"]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ({"function": "gem"}, "has no function 'gem'; did you mean 'gemm'?"),
        ({"function": "gemm"}, "cannot call gemm(n): missing a required argument: 'n'"),
        ({"function": "gemm", "codegen_args": [1]}, "gemm returned NoneType"),
    ],
)
def test_a_function_that_does_not_fit_is_named(project, kernel, message):
    project.write("gen.py", "def gemm(n): pass")
    project.manifest({"gen": {"script": "gen.py", **kernel}})
    assert message in project.build("--until", "codegen", status=1).err


@pytest.mark.cxx
def test_watch_stays_warm_and_follows_every_input(project, imports):
    project.write("sizes.py", "N = 1")
    project.write("n.h", "#define M 10")
    project.write("gen.py", script("import tilelang\nfrom sizes import N\nvalue = f'{N} + M'"))
    kernel = {"script": "gen.py", "flags": ["-include", "n.h"]}
    project.manifest({"gen": kernel})
    watch = project.start("build", "--watch")

    def next_build():
        return "".join(iter(lambda: watch.stdout.readline().replace("watching for changes; Ctrl-C ends it\n", ""), ""))

    try:
        next_build()
        for name, text, expected in [("sizes.py", "N = 2", 12), ("n.h", "#define M 20", 22)]:
            project.write(name, text)
            next_build()
            assert project.value("gen") == expected
        for name, broken, mended, message, expected in [
            ("sizes.py", "from new import N", ("new.py", "N = 3"), "No module named 'new'", 23),
            ("n.h", "#error broken", ("n.h", "#define M 30"), "#error broken", 33),
            (
                "kernels.yaml",
                "kernels: [",
                ("kernels.yaml", (project.root / "kernels.yaml").read_text()),
                "not valid YAML",
                33,
            ),
        ]:
            project.write(name, broken)
            assert message in next_build()
            project.write(*mended)
            assert "error" not in next_build()
            assert project.value("gen") == expected
        assert len(imports()) == 1
        project.write("../site-packages/tomllib_like.py", "WHOSE = 'upgraded'")
        next_build()
        assert len(imports()) == 2
    finally:
        os.killpg(watch.pid, signal.SIGINT)
        watch.communicate(timeout=10)
    assert not any(map(is_running, imports()))


@pytest.mark.cxx
def test_profile_reports_and_writes_a_trace(project, imports):
    project.write("gen.py", script("import tilelang, time\ntime.sleep(0.5 * args.n)"))
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": [0, 1]}}})
    report = project.build("--profile", "-j", "2").out
    path = report.partition("critical path")[2]
    assert "by step" in report and "cpu: gen" in report.partition("by kernel")[2]
    assert "codegen gen [n=1]" in path and "[n=0]" not in path
    with open(path.rpartition("Perfetto: ")[2].strip()) as file:
        spans = [event for event in json.load(file)["traceEvents"] if event["ph"] == "X" and event["cat"] != "wait"]
    assert len(spans) == 8 and {span["tid"] for span in spans} == {1, 2}
