"""A parameter counts as a tensor's size only where the source makes it one."""

import importlib.util
import textwrap

import pytest

from orchestrator.generator.tilelang.function_parameters import python_function
from orchestrator.generator.tilelang.shown_parameters import Reader

MAIN = "@T.prim_func\ndef main(x: T.Tensor({})): ..."
FIRST, SECOND, DTYPE = [("x", 0)], [("x", 1)], [("x", -1)]


def read(project, body, before="", **values):
    """Reads `make(n, k, dtype, flag)`. No function runs, so none needs TileLang."""
    text = f"{textwrap.dedent(before)}\ndef make(n, k, dtype, flag):\n{textwrap.indent(body, '    ')}\n"
    spec = importlib.util.spec_from_file_location("kernels", project.write(f"kernels{len(text)}.py", text.encode()))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    reader = Reader("main", values, python_function)
    reader.read_function(module.make, ["n", "k", "dtype", "flag"])
    return reader.places()


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        (MAIN.format("(n, k), dtype"), {"n": FIRST, "k": SECOND, "dtype": DTYPE}),
        (MAIN.format("[m, n], dtype=T.dtype(dtype)"), {"n": SECOND, "dtype": DTYPE}),
        (MAIN.format("n"), {"n": FIRST}),
        ("@T.prim_func\ndef main(x: T.Tensor[(k, 8), dtype]): ...", {"k": FIRST, "dtype": DTYPE}),
        ("@T.prim_func\ndef main(x: T.StridedTensor((n,), (k,), dtype)): ...", {"n": FIRST, "dtype": DTYPE}),
        ("rows, shape = k, [n]\n" + MAIN.format("(rows, *shape)"), {"k": FIRST, "n": SECOND}),
        ("shape = (n,) + (k,)\n" + MAIN.format("(shape[1], 2)"), {"k": FIRST}),
        ("n, k = k, n\n" + MAIN.format("(n, k)"), {"k": FIRST, "n": SECOND}),
        (MAIN.format("(k, n) if flag else (n, k)"), {"k": FIRST, "n": SECOND}),
        ("if not flag:\n    n = 8\n" + MAIN.format("(n,)"), {"n": FIRST}),
        ("if n % 8:\n    raise ValueError\n" + MAIN.format("(n,)"), {"n": FIRST}),
        (MAIN.format("(n * 2, max(k, 8))"), {}),
        ("n = n or 8\nk += 1\n" + MAIN.format("(n, k)"), {}),
        ("if k > 8:\n    n = 8\n" + MAIN.format("(n, k)"), {"k": SECOND}),
        ("for n in range(k): ...\n" + MAIN.format("(n,)"), {}),
        ("shape = [n, k]\nshape.reverse()\n" + MAIN.format("shape"), {}),
        ("shape = [n, k]\nshape[0] = 4\n" + MAIN.format("shape"), {}),
        (
            "if k > 8:\n" + textwrap.indent(MAIN.format("(n, k)") + "\nreturn\n", "    ") + MAIN.format("(n, 8)"),
            {"n": FIRST},
        ),
    ],
)
def test_within_one_function(project, body, shown):
    assert read(project, body, flag=True) == shown


def test_through_wrappers_and_helpers(project):
    helpers = f"""
import functools
def shape_of(width):
    return 4, width
@functools.cache
def factory(rows, hidden, kind="float16"):
{textwrap.indent(MAIN.format("shape_of(hidden), kind"), "    ")}
def passing(*arguments, **keywords):
    return factory(*arguments, **keywords)
"""
    assert read(project, "return passing(k, n, kind=dtype)", helpers) == {"n": SECOND, "dtype": DTYPE}
    assert read(project, "return factory(n, k * 2)", helpers) == {}
