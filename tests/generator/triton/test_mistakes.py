"""What is wrong with a Triton kernel is told at the manifest's line, or at the kernel's."""

import re

import pytest
from support import tritons

pytestmark = [pytest.mark.triton, pytest.mark.cuda]
KERNELS = """\
import triton
import triton.language as tl

@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), n)

@triton.jit
def inner(x):
    return tl.load(x) + missing

@triton.jit
def outer(x, n, BLOCK: tl.constexpr):
    tl.store(x, inner(x))

@triton.jit
def typed(x, n: tl.int64, BLOCK: tl.constexpr):
    tl.store(x, n)

@triton.jit
def with_tuple(x, n, BLOCK: tl.constexpr, pair=(2, 3)):
    tl.store(x, pair[0])

sized = triton.heuristics({"BLOCK": lambda given: triton.next_power_of_2(given["n"])})(fill)
looking = triton.heuristics({"BLOCK": lambda given: given["x"].stride(0)})(fill)
fixed = triton.heuristics({"BLOCK": lambda given: 32})(fill)
zeroing = triton.autotune([triton.Config({"BLOCK": 8}, pre_hook=lambda given: given["x"].zero_())], key=[])(fill)

def plain():
    pass
"""
RIGHT = {"function": "fill", "arg_types": '{x: "*fp32", n: i32}', "codegen_args": "{BLOCK: 8}", "grid": "[n]"}
# Each has the keys that it changes, the key at whose line the error is, and a part of the message.
OF_THE_MANIFEST = {
    "bad_type": ({"arg_types": '{x: "*fp33", n: i32}'}, "arg_types", "no type 'fp33' for an argument; did you mean"),
    "bad_promise": ({"arg_types": '{x: "*fp32", n: "i32:8"}'}, "arg_types", "no form :8 for i32; write :1 or :16"),
    "two_types": ({"arg_types": '{x: "*fp32|*fp16", n: i32}'}, "arg_types", "its forms have different types"),
    "no_such_parameter": ({"arg_types": '{x: "*{dtyp}"}', "variants": "{dtype: fp16}"}, "arg_types", "mean 'dtype'?"),
    "no_grid": ({"grid": "null"}, "arg_types", "a Triton kernel needs a `grid` too"),
    "four_axes": ({"grid": "[1, 1, 1, 1]"}, "grid", "3"),
    "no_expression": ({"grid": '["n / 2"]'}, "grid", "a call can work out. Divide with `a // b`"),
    "unquoted": ({"grid": "[cdiv(n, BLOCK)]"}, "grid", "a size that has a comma needs quotes"),
    "on_the_cpu": ({"targets": "[cpu]"}, "grid", "cannot be built for the host toolchain"),
}
OF_THE_FUNCTION = {
    "missing": ({"arg_types": '{x: "*fp32"}', "grid": "1"}, "arg_types", "needs a type for its argument 'n'"),
    "misspelt": ({"arg_types": '{xx: "*fp32", n: i32}'}, "arg_types", "no parameter 'xx'; did you mean 'x'?"),
    "no_constant": ({"codegen_args": "{num_warps: 2}"}, "codegen_args", "a value for its tl.constexpr 'BLOCK'"),
    "option": ({"codegen_args": "{BLOCK: 8, num_warp: 2}"}, "codegen_args", "did you mean 'num_warps'?"),
    "typed_constant": ({"arg_types": '{x: "*fp32", n: i32, BLOCK: i32}'}, "arg_types", "is a tl.constexpr"),
    "unknown_name": ({"grid": '["cdiv(n, BLOK)"]'}, "grid", "unknown name 'BLOK'; did you mean 'BLOCK'?"),
    "pointer_as_size": ({"grid": "[x]"}, "grid", "'x' is no whole number"),
    "shape_of_nothing": ({"shapes": "{y: [n]}"}, "shapes", "'y' is no pointer"),
    "no_function": ({"arg_types": '{x: "*fp32", n: i32, BLOCK: function}'}, "arg_types", "has no function '8'"),
    "annotated": ({"function": "typed"}, "arg_types", "declares 'n' as i64"),
    "bare_descriptor": ({"arg_types": '{x: "tensordesc<fp32[8]>", n: i32}'}, "arg_types", "needs a shape"),
    "only_tilelang_keys": ({"grid": "null", "arg_types": "{}"}, "function", "is a Triton kernel, which needs a `grid`"),
    "no_kernel": ({"function": "plain"}, "function", "`grid` is for a @triton.jit function"),
    "sized": ({"function": "sized", "codegen_args": "{}"}, "codegen_args", "depends on a run-time argument"),
    "looking": ({"function": "looking", "codegen_args": "{}"}, "codegen_args", "since it uses x.stride"),
    "overruled": ({"function": "fixed"}, "codegen_args", "a heuristic gives another value"),
    "zeroing": ({"function": "zeroing"}, "function", "since it uses x.zero_. To do its work yourself"),
}


def errors_of(project, python, kernels, status):
    """Returns the manifest's lines, and the build's errors."""
    project.write("kernels.py", KERNELS)
    lines = ["version: 1", "targets:", f"  gpu: {{toolchain: cuda, arch: sm_90a, python: '{python}'}}"]
    lines += ["  cpu: {toolchain: host}", "kernels:"]
    for name, (changes, *_) in kernels.items():
        keys = {"script": "kernels.py", "targets": "[gpu]"} | RIGHT | changes
        lines += [f"  {name}:", *(f"    {key}: {value}" for key, value in keys.items())]
    project.write("kernels.yaml", "\n".join(lines))
    return lines, project.build("-k", status=status).err


@pytest.mark.parametrize(("kernels", "status"), [(OF_THE_MANIFEST, 2), (OF_THE_FUNCTION, 1)], ids=["read", "imported"])
def test_a_mistake_in_the_manifest_is_told_at_its_line(project, kernels, status):
    lines, errors = errors_of(project, tritons.NEWEST, kernels, status)
    for name, (_, key, message) in kernels.items():
        own = lines.index(f"  {name}:")
        number = next(at for at in range(own, len(lines)) if lines[at].startswith(f"    {key}:")) + 1
        assert re.search(rf"kernels.yaml:{number}:\d+: .*{re.escape(message)}", errors), (name, errors)


@pytest.mark.parametrize("python", tritons.EACH)
def test_what_cannot_be_compiled_or_launched_names_the_kernel(project, python):
    kernels = {name: [{"function": name}] for name in ("outer", "with_tuple")}
    kernels |= {"odd": [{"codegen_args": "{BLOCK: 3}"}], "wide": [{"codegen_args": "{BLOCK: 8, num_warps: 64}"}]}
    _, errors = errors_of(project, python, kernels, 1)
    assert "fill needs 64 warps" in errors
    assert "missing is not defined" in errors and "at kernels.py:10: return tl.load(x) + missing" in errors
    assert "power of 2" in errors and "at kernels.py:6: tl.store(x + tl.arange(0, BLOCK), n)" in errors
    assert "with_tuple has the tuple 'pair' as a run-time argument" in errors


def test_a_python_without_triton_is_named(project):
    python = project.write("bare/pyvenv.cfg", "").parent
    project.execute([tritons.NEWEST, "-m", "venv", "--without-pip", python])
    project.write("kernels.py", KERNELS)
    project.manifest(
        {"fill": {"script": "kernels.py", "function": "fill", "grid": 1}}, tritons.target(python / "bin/python")
    )
    assert "has no triton; run `pip install triton` there" in project.build("-t", "gpu", status=2).err
    assert "has no triton" in project.run("doctor", status=None).out
