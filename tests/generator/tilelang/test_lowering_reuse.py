"""After an edit, a variant is lowered again unless all that its lowering depends on is known to be the same."""

import re

import pytest
from support.project import Project
from support.random_edits import outputs_in
from support.random_lowerings import reused

pytestmark = [pytest.mark.tilelang, pytest.mark.xdist_group("reuse"), pytest.mark.slow]

FAMILY = """\
import os, sys
import tilelang
import tilelang.language as T
from tilelang import tvm
import orchestrator

def scale(factor, **options):
    @T.prim_func
    def main(x: T.Tensor((8,), "float32"), y: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=1):
            for i in T.serial(8):
                y[i] = x[i] * factor
    return main

def wrap(owner, name):
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **keywords: original(*arguments, **keywords))

def untouched():
    return scale(2)
"""
# What a generator does before it returns its function, and the reason that the build then gives.
MEDDLING = {
    "callback": (
        "tvm.register_global_func('tilelang_callback_c_postproc', lambda code, _: code)",
        "it registers tilelang_callback_c_postproc",
    ),
    "op": ("tvm.ir.register_op_attr('tirx.exp', 'Mine', 1)", "it calls RegisterOpAttr"),
    "op_by_name": ("tvm.get_global_func('ir.RegisterOp')('tirx.mine', '')", "it calls RegisterOp"),
    "override": (
        "tvm.register_global_func('ir.ListOpNames', lambda: [], override=True)",
        "it registers ir.ListOpNames",
    ),
    "attribute": ("wrap(tilelang.transform, 'LowerIntrin')", "it changes LowerIntrin in tilelang.transform"),
    "method": ("wrap(tvm.IRModule, '__getitem__')", "it changes __getitem__ in"),
    "code": ("f = sys.modules['tilelang.engine.lower'].is_device_call; f.__code__ = f.__code__", "it sets __code__"),
    "registry": ("sys.modules['tilelang.language.dtypes']._PYTHON_DTYPE_TO_STR[complex] = 'x'", "it changes a table"),
    "setting": ("tilelang.env.TILELANG_PRINT_ON_COMPILATION = '0'", "it changes _forced_value"),
    "late_module": (
        "import tilelang.contrib.pto_toolchain as late; late.os = None",
        "it changes os in tilelang.contrib",
    ),
    "builtin": ("import builtins; wrap(builtins, 'divmod')", "it changes divmod in builtins"),
    "context": ("tvm.transform.PassContext(disabled_pass=['x']).__enter__()", "it has a PassContext of its own"),
    "twice": ("orchestrator.lower(scale(3))", "it lowers more than once"),
}
# Those that an edit changes, each in another way.
EDITED = """
def value():
    return scale({0.0})

def name():
    @T.prim_func
    def main({x}: T.Tensor((8,), "float32")):
        with T.Kernel(1, threads=1):
            {x}[0] = 1
    return main

@tilelang.jit(compile_flags=["-DA={1}"])
def option():
    return scale(2)

@tilelang.jit(pass_configs=dict([("tl.emit_line_directives", True)]))
def lines():
    return scale(2)

def variable():
    os.environ["TL_ANYTHING"] = "{1}"
    return scale(2)

def second():
    first = orchestrator.lower(scale(2))
    return {first}
"""
CHANGED = ["value", "name", "option", "lines", "variable", "second"]
# As if tilelang itself had this: it is there before the import, so it is no patch.
PLUGIN = """\
import importlib.machinery, os, sys
execute = importlib.machinery.SourceFileLoader.exec_module

def exec_module(loader, module):
    execute(loader, module)
    if module.__name__ == "tilelang" and "NO_PLUGIN" not in os.environ:
        @module.register_cuda_postproc
        def stamp(code, _):
            print("careful", file=sys.stderr)
            return code + "// " + open(sys.argv[0] + ".stamp").read() + os.environ.get("STAMP", "")

importlib.machinery.SourceFileLoader.exec_module = exec_module
"""


def write_family(project, start, *choices):
    text = FAMILY + EDITED
    for mark, choice in zip(["{0.0}", "{x}", "{1}", "{first}"], choices, strict=True):
        text = text.replace(mark, choice)
    text += "".join(f"def {name}():\n    {code}\n    return scale(2)\n" for name, (code, _) in MEDDLING.items())
    project.write("family.py", start + text)


def lowered_sources(build):
    return {name: text for name, text in outputs_in(build).items() if ".lowered." in name or name.endswith(".tir")}


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A project that was built, edited and built again. Each build takes seconds, to import tilelang."""
    project = Project(tmp_path_factory.mktemp("reuse") / "project")
    project.write("site/sitecustomize.py", PLUGIN)
    kernels = {
        name: {"script": "family.py", "function": name, "targets": "plain"}
        for name in ["untouched", *CHANGED, *MEDDLING]
    }
    kernels["quick"] = {"script": "family.py", "function": "untouched", "targets": "cpu"}
    for name in ("stamped", "restamped"):
        project.write(f"{name}.py", FAMILY)
        project.write(f"{name}.py.stamp", "first")
        kernels[name] = {"script": f"{name}.py", "function": "untouched", "targets": "gpu"}
    targets = {"cpu": {"toolchain": "host"}, "gpu": {"toolchain": "cuda", "arch": "sm_80"}}
    targets["plain"] = targets["gpu"] | {"env": {"NO_PLUGIN": "1"}}
    project.manifest(kernels, targets, python_path=["site"])
    write_family(project, "", "0.0", "x", "1", "first")
    project.build("--until", "codegen")
    write_family(project, "# Each line moves.\n", "-0.0", "renamed", "2", "orchestrator.lower(scale(3))")
    project.write("stamped.py", FAMILY + "# Edited.\n")
    project.write("restamped.py.stamp", "second")
    project.output = project.build("--until", "codegen", "-v").out
    return project


def test_only_what_is_known_to_be_the_same_is_reused(edited):
    assert reused(edited.output) == ["stamped", "untouched"]


@pytest.mark.parametrize("name", MEDDLING)
def test_the_build_says_why_a_generator_is_lowered_after_every_edit(edited, name):
    assert re.search(rf"codegen {name}\n  # .* after every edit, since {MEDDLING[name][1]}", edited.output)


def test_the_output_is_a_clean_builds(edited):
    edited.build("--until", "codegen", "-B", "clean", "untouched", "stamped", *CHANGED)
    clean = lowered_sources(edited.root / "clean")
    assert len(clean) == 16 and clean.items() <= lowered_sources(edited.generated).items()


def test_what_a_reused_lowering_read_stays_an_input_and_what_it_printed_is_repeated(edited):
    assert "careful" in (edited.generated / "gpu/kernels/stamped/stamped.codegen.log").read_text()
    assert "STAMP" in edited.run("explain", "stamped", "--until", "codegen", env={"STAMP": 1}).out
    assert "stamped.py.stamp" in edited.run("graph", "stamped").out
    assert "// second" in (edited.generated / "gpu/kernels/restamped/restamped.lowered.cu").read_text()
