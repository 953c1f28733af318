"""What the build learns from a Triton kernel's file and code."""

import json
import random

import pytest
from support import tritons

from orchestrator.contract.sizes import Logic, Token, evaluate, parse
from orchestrator.generator.triton import entry, symbols

WRITES = """
import triton
import triton.language as tl

@triton.jit(noinline=True)
def apart(p):
    tl.store(p, 1.0)

@triton.jit
def uses(read, written, added, first, second, looped, looped_read, passed, numbered, unused, n):
    value = tl.load(read + tl.arange(0, 8))
    tl.store(written + tl.arange(0, 8), value)
    tl.atomic_add(added, 1.0)
    if n > 3:
        chosen = first + tl.load(read).to(tl.int32)
    else:
        chosen = second
    tl.store(chosen, 1.0)
    for _ in range(n):
        tl.store(looped, tl.load(looped_read))
        looped, looped_read = looped + n, looped_read + 2
    while tl.load(looped_read) > 0:
        looped_read += 1
    apart(passed)
    tl.store(written, numbered.to(tl.int64).to(tl.float32))

@triton.jit
def through_a_table(table, other):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), tl.load(other))

@triton.jit
def reading_a_table(table, out):
    tl.store(out, tl.load(tl.load(table).to(tl.pointer_type(tl.float32))))

@triton.jit
def in_assembly(table, other):
    code: tl.constexpr = "st.global.f32 [$1], $2; mov.u32 $0, 0;"
    tl.inline_asm_elementwise(code, "=r,l,f", [tl.load(table), tl.load(other)], tl.int32, False, 1)
"""


@pytest.mark.triton
@pytest.mark.cuda
@pytest.mark.parametrize("python", tritons.EACH)
def test_a_pointer_is_written_unless_the_code_shows_that_it_is_not(project, python):
    names = "read written added first second looped looped_read passed numbered unused".split()
    types = {"uses": dict.fromkeys(names, "*fp32") | {"n": "i32"}, "reading_a_table": {"table": "*i64", "out": "*fp32"}}
    types |= dict.fromkeys(["through_a_table", "in_assembly"], {"table": "*i64", "other": "*fp32"})  # noqa: RUF024
    project.write("k.py", WRITES)
    kernels = {name: {"script": "k.py", "function": name, "arg_types": each, "grid": 1} for name, each in types.items()}
    project.manifest(kernels, tritons.target(python))
    project.build()
    only_read = {
        name: [each["name"] for each in kernel["variants"][0]["signature"]["parameters"] if "const" in each["type"]]
        for name, kernel in project.registry("gpu")["kernels"].items()
    }
    assert only_read == {
        "uses": ["read", "looped_read", "unused"],
        "reading_a_table": ["table"],
        "through_a_table": [],
        "in_assembly": [],
    }


DEMONSTRATION = """
import torch, triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()
CORES = tl.constexpr(triton.runtime.driver.active.utils.get_device_properties(0)["multiprocessor_count"])
MEASURED = tl.constexpr(1)
x = torch.rand(8, device=DEVICE)
MEASURED = tl.constexpr(x.sum().item())

@triton.jit
def fill(x):
    tl.store(x, CORES + tl.target_info.cuda_capability_geq(9, 0))

@triton.jit
def measured(x):
    tl.store(x, MEASURED)

sums = []
sums.append(torch.ones(1, device=DEVICE))
assert sums[0] == 1
fill[(1,)](x)
"""


@pytest.mark.slow
@pytest.mark.triton
@pytest.mark.cuda
def test_a_file_that_runs_its_kernels_builds_those_that_need_nothing_of_that(project):
    project.write("k.py", DEMONSTRATION)
    kernel = {"script": "k.py", "arg_types": {"x": "*i32"}, "grid": 1}
    kernels = {name: kernel | {"function": name} for name in ("fill", "measured")}
    project.manifest(kernels, tritons.target(chip={"cores": 132}))
    assert "5 statements did not run (line 8)" in project.build("fill").err
    assert "arith.constant 133 : i32" in project.run("show", "fill", "--ir").out
    assert "MEASURED is not defined" in project.build("measured", status=1).err


@pytest.mark.triton
@pytest.mark.cuda
def test_the_default_is_the_first_config_that_the_autotuner_could_take(project):
    code = """
    import triton, triton.language as tl
    def prune(configs, named, **keywords):
        return [each for each in configs if each.kwargs["SIZE"] != keywords["BARRED"]]
    @triton.autotune([triton.Config({"SIZE": n}) for n in (5, 6, 7, 8)], [], {"early_config_prune": prune})
    @triton.jit
    def fill(x, BARRED: tl.constexpr, SIZE: tl.constexpr):
        tl.static_assert(SIZE > 5)
        tl.store(x, SIZE)
    """
    project.write("k.py", code)
    kernel = {"script": "k.py", "function": "fill", "arg_types": {"x": "*i32"}, "codegen_args": {"BARRED": 6}}
    project.manifest({"fill": kernel | {"grid": 1}}, tritons.target())
    assert "arith.constant 7 : i32" in project.run("show", "fill", "--ir").out


@pytest.mark.triton
@pytest.mark.cuda
@pytest.mark.parametrize("python", tritons.EACH)
def test_a_constant_may_be_a_function_and_a_parameter_may_have_any_name(project, python):
    code = """
    import triton, triton.language as tl
    @triton.jit
    def more(value):
        return value + 41
    @triton.jit
    def mapped(float, stream, größe, MAP: tl.constexpr):
        tl.store(stream, MAP(tl.load(float)) * größe)
    """
    project.write("k.py", code)
    kernel = {"script": "k.py", "function": "mapped", "variants": {"MAP": ["more", "tl.abs"]}, "grid": 1}
    kernel["arg_types"] = {"float": "*i32", "stream": "*i32", "größe": "i32", "MAP": "function"}
    project.manifest({"mapped": kernel}, tritons.target(python))
    project.build("-t", "gpu")
    assert "arith.constant 41 : i32" in project.run("show", "mapped:MAP=more", "--ir").out
    assert "math.absi" in project.run("show", "mapped:MAP=tl.abs", "--ir").out


@pytest.mark.triton
@pytest.mark.cuda
@pytest.mark.parametrize("python", tritons.EACH)
def test_a_fresh_interpreter_gives_the_warm_ones_source_and_neither_imports_torch(project, python):
    code = """
    import atexit, sys, triton, triton.language as tl
    atexit.register(lambda: print("torch" in sys.modules))
    @triton.heuristics({"SIZE": lambda given: given["x"].element_size() * given["x"].shape[0]})
    @triton.jit
    def fill(x, SIZE: tl.constexpr):
        tl.store(x, SIZE)
    """
    project.write("k.py", code)
    kernel = {"script": "k.py", "function": "fill", "arg_types": {"x": "*i16"}, "shapes": {"x": [21]}, "grid": 1}
    project.manifest({"warm": kernel, "fresh": kernel | {"warm": False}}, tritons.target(python))
    assert project.build("--until", "codegen", "-v").out.count("| False") == 2
    warm, fresh = (project.generated / f"gpu/kernels/{name}/{name}" for name in ("warm", "fresh"))
    assert warm.with_suffix(".lowered.cu").read_text() == fresh.with_suffix(".lowered.cu").read_text()
    assert "arith.constant 42 : i16" in warm.with_suffix(".tir").read_text()


def random_size(choose, depth):
    if not depth:
        return choose.choice(["a", "b", "a", "b", 0, 1, 2, 7, 2**40])
    x, y, z = (random_size(choose, choose.randrange(depth)) for _ in range(3))
    sign, function = (
        choose.choice("+ - * // % << >> & | ^ < <= == != and or".split()),
        choose.choice(["min", "max", "cdiv"]),
    )
    return choose.choice([f"({x} {sign} {y})"] * 4 + [f"{function}({x}, {y})", f"({x} if {y} else {z})", f"(-{x})"])


def value_of(size, a, b):
    return evaluate(parse(size, lambda name: Token("name", "ab".index(name))), [a, b].__getitem__, Logic())


@pytest.mark.cxx
def test_an_entry_works_a_size_out_as_the_contract_does(project):
    choose = random.Random(1)
    cases = [(random_size(choose, 3), choose.randint(-9, 70), choose.choice([-1, 0, 3, 2**62])) for _ in range(400)]
    lines = [
        f"{{ orchestrator_sizes sizes = {{}}; long long v_a = {a}, v_b = {b}, value = {entry.in_c(size)}; "
        'printf(sizes.failed ? "null," : "%lld,", value); }'
        for size, a, b in cases
    ]
    project.write("main.cpp", f"#include <cstdio>\n{entry._SIZES}\nint main() {{ {' '.join(lines)} }}")
    project.execute(["g++", "-w", "main.cpp"])
    found = json.loads(f"[{project.execute(['./a.out']).out[:-1]}]")
    assert found == [value_of(*each) for each in cases]


@pytest.mark.parametrize(
    "rule",
    [
        lambda a, b: a % 16 == 0 and b > 3,
        lambda a, b: min(64, max(a, b) // 8),
        lambda a, b: "wide" if 2 * a >= 50 - b else None if a == b else "narrow",
        lambda a, b: isinstance(a, int) and not (a & 1) | (b < 5),
    ],
)
def test_a_heuristic_becomes_the_condition_under_which_it_gives_a_value(rule):
    paths = symbols.paths_through(lambda: rule(symbols.Number("a"), symbols.Number("b")))
    grid = [(a, b) for a in range(0, 100, 8) for b in (0, 4, 8, 999)]
    for value in {rule(*each) for each in grid}:
        condition = symbols.condition_for(paths, value)
        assert [bool(value_of(condition, *each)) for each in grid] == [rule(*each) == value for each in grid]
