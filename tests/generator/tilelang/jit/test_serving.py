"""An unedited program gets its kernels from a wheel, and only those that are the very same."""

import json
import shutil
import zipfile

import pytest
from support.jit import NO_COMPILER, Installed
from support.project import Project

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.slow]
MISSED = "import my_kernels; print(*(each.reason for each in my_kernels.jit_report().misses), sep='\\n')"


def app(served, *checks, **options):
    return served.installed.run(served, "app.py", *checks, **options)


@pytest.fixture
def copy(served, tmp_path):
    """The recorded project in another place, for a test that changes it."""
    ignored = shutil.ignore_patterns("generated", "dist")
    project = Project(shutil.copytree(served.root, tmp_path / "elsewhere", ignore=ignored))
    project.env, project.installed = served.env, served.installed
    project.write(
        "kernels.yaml", (served.root / "kernels.yaml").read_text().replace("python: ./", f"python: {served.root}/")
    )
    return project


def rows(project, kernel):
    return json.loads((project.root / f"shapes/{kernel}.json").read_text())["rows"]


def test_every_route_is_recorded_as_rows_in_their_true_types_or_else_saved(served):
    assert "asked for 14 kernels: 12 kept as rows, 2 saved whole, 0 not kept" in served.recording
    config = {"x-class": "library:Config", "factors": [5, 6], "dtype": "torch.int8"}
    config["mode"] = {"x-class": "library:Mode", "value": -1}
    assert rows(served, "typed") == [{"n": 8, "config": config, "dtype": "T.float32", "x-count": 1}]
    assert rows(served, "eager") == [{"shift": 1, "n": 4, "x-count": 2}]
    assert rows(served, "tuned") == [{"n": 16, "tile": 8, "x-count": 1}]
    assert [row["amount"] for row in rows(served, "adding")] == [6, 7, 8, 9]


def test_no_file_names_a_folder_of_this_machine(served):
    (wheel,) = served.root.glob("dist/*.whl")
    contents = [path.read_bytes() for path in served.root.glob("shapes/**/*.*") if path.is_file()]
    contents += map(zipfile.ZipFile(wheel).read, zipfile.ZipFile(wheel).namelist())
    assert len(contents) > 20 and not [each for each in contents if bytes(served.root.parent) in each]


def test_the_program_runs_with_no_compiler_in_another_folder(copy):
    everything = "typed(), eager(), routes(), tuned(), children(), header(), of_the_program()"
    report = app(copy, everything, "import my_kernels; print(my_kernels.jit_report())").out
    assert report.startswith("12 served, 0 missed\nserved  typed.main(x: float32[16]")


def test_what_comes_back_stands_in_for_the_jits_kernel(served):
    describe = """
kernel = typed()
profiler = kernel.get_profiler()
assert isinstance(kernel, tilelang.JITKernel) and torch.equal(profiler(X, None), kernel(X, None))
print(kernel.out_idx, kernel.prim_func.script(), len(profiler.params))
print(kernel.get_kernel_source().partition("#include")[2].strip())
assert torch.equal(torch.compile(lambda x: kernel(x + 1, None) * 2, backend="eager")(X), kernel(X + 1, None) * 2)
assert torch.equal(kernel(X.clone().requires_grad_(), None, stream=0), kernel(X, None))
wrong_calls = [(X[:8], None), (X.double(), None), (None, None), (X,), (torch.ones(32)[::2], None)]
for wrong in [] if type(kernel) is tilelang.JITKernel else wrong_calls:  # The JIT crashes on some.
    try:
        kernel(*wrong)
    except (ValueError, RuntimeError):
        continue
    raise AssertionError(wrong)
"""
    assert app(served, describe).out == app(served, describe, env={"ORCHESTRATOR_JIT": "off"}).out


def test_whatever_differs_is_a_miss_that_compiles_and_says_why(copy):
    copy.write("include/amount.h", 'extern "C" inline float amount() { return 8; }')
    changes = [
        *("typed(9)", "header(8)"),
        "os.environ['MORE'] = '1'; library.typed.func.p1_cache.clear(); library.typed.compile(8, library.Config((5, 6), torch.int8, library.Mode.SUBTRACT), T.float32)",  # noqa: E501
        "tilelang.compile(library.adding(16, 6), out_idx=-1, compile_flags=['-DX'], **library.CPU)",
        "tilelang.__version__ = '9'; in_a_child(7)",
        "tilelang.tvm.register_global_func('tilelang_callback_c_postproc', lambda code, _: code); in_a_child(8)",
    ]
    reasons = app(copy, *changes, MISSED, env={}).out.splitlines()[-6:]
    expected = ["which takes (x: float32[16]", "with_header [n=2], whose code differs", "whose code differs"]
    expected += ['not {"compile_flags": ["-DX"]', "and this is 9", "has registered tilelang_callback_c_postproc"]
    assert [part for part, reason in zip(expected, reasons, strict=True) if part not in reason] == [], reasons


def test_a_header_that_a_macro_names_is_a_miss(copy):
    copy.write("include/amount.h", '#define OTHER "other.h"\n#include OTHER\n')
    assert "a header that the macro OTHER names" in app(copy, "header()", status=1).err


def test_a_strict_miss_names_the_nearest_kernel(served):
    error = app(served, "typed(9)", status=1).err.splitlines()[-1]
    assert "typed.main(x: float32[18]" in error and "the nearest is typed [n=8 config=" in error


def test_a_built_config_is_served_only_if_it_passes_the_autotuners_check(served):
    check = """
torch.cuda.synchronize = lambda: None  # The check of 0.1.12 calls it, even for the CPU.
library.tuned.supply_prog, library.tuned.ref_prog = lambda _: [X], lambda x: x + {}
tuned()
"""
    app(served, check.format(5))
    assert "was not built" in app(served, check.format(6), status=1).err.splitlines()[-1]


def test_a_patched_lowering_is_a_miss(served):
    patch = "module = sys.modules['tilelang.transform']; old = module.LowerIntrin; module.LowerIntrin = lambda: old()"
    assert "has replaced tilelang.transform.LowerIntrin" in app(served, patch, "typed()", status=1).err


def test_it_steps_aside_once_from_a_tilelang_that_it_does_not_know(served):
    breaking = "sys.modules['_my_kernels_jit.serving']._library = None"
    assert app(served, breaking, "typed(), eager()", env={}).err.count("the JIT compiles as before") == 1


def test_it_stands_before_the_import_hook_of_an_editable_tilelang(served, tmp_path):
    installed = Installed(tmp_path / "env", served.python)
    installed.add(served, next(served.root.glob("dist/*.whl")))
    hook = "import sys, importlib.machinery; sys.meta_path.insert(0, importlib.machinery.PathFinder)"
    (installed.site / "_tilelang_editable.py").write_text(hook)
    (installed.site / "_tilelang_editable.pth").write_text("import _tilelang_editable")
    report = installed.run(served, "app.py", "typed()", "import my_kernels; print(my_kernels.jit_report())").out
    assert report.startswith("1 served")


def test_a_python_that_never_imports_tilelang_loads_one_small_module(served):
    ours = "import sys; print(*(name for name in sys.modules if 'my_kernels' in name or 'importlib' in name))"
    assert served.installed.run(served, "-c", ours).out.split() == [
        *("_frozen_importlib", "_frozen_importlib_external", "_my_kernels_jit")
    ]


def test_recording_misses_adds_to_edited_files_and_a_second_wheel_works_beside_the_first(copy, served, tmp_path):
    manifest = copy.root / "shapes/kernels.yaml"
    edited = manifest.read_text().replace(
        "  counting:\n", "  # Mine.\n  counting:\n    variants: {n: {from: 5, to: 6}}\n"
    )
    edited = edited.replace("  typed:\n", "  typed:\n    variants: {n: [3]}\n")
    manifest.write_bytes(edited.replace("\n", "\r\n").encode("utf-16"))
    copy.write(
        "more.py", "from library import *\n@tilelang.jit(out_idx=[-1], **CPU)\ndef more(n):\n return adding(n, 1)"
    )
    new = ["typed(9)", "import more; assert torch.equal(more.more(16)(X), X + 1)"]
    copy.run("record", "-o", "shapes", "--", served.installed.python, "app.py", "typed()", *new)
    assert [(row["n"], row["x-count"]) for row in rows(copy, "typed")] == [(8, 2), (9, 1)]
    assert set(edited.splitlines()) < set(manifest.read_text().splitlines())
    for name in ("eager", "mapper_saved", "adding", "tuned", "nested", "warmed", "proxied", "with_header"):
        manifest.write_text(manifest.read_text().replace(f"  {name}:\n", f"  {name}:\n    outputs: []\n"))
    both = Installed(tmp_path / "both", served.python)
    both.add(copy, copy.run("wheel", "--name", "second").out.splitlines()[-1])
    assert "eager" in both.run(copy, "app.py", "eager()", status=1).err
    both.add(copy, next(served.root.glob("dist/*.whl")))
    widened = "typed(3); assert library.counting(6)().tolist() == list(range(6))"
    both.run(copy, "app.py", "eager()", widened, *new, env=NO_COMPILER)
