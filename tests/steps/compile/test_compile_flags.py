"""Flags that reach beyond the compile: to the link, to `load`, to side files, and to what the user is shown."""

import shutil
import sys

import pytest
from support.project import Project, script, source

pytestmark = pytest.mark.cxx

INLINE = source("twice(21)", "inline __attribute__((noinline)) int twice(int n) { return 2 * n; }")


def loaded_value(project, kernel="k", arguments=""):
    code = f"import orchestrator; print(orchestrator.load('{kernel}')({arguments}))"
    return int(project.execute([sys.executable, "-c", code]).out)


@pytest.mark.parametrize(
    "target",
    [
        {"flags": ["-fvisibility=hidden"]},
        {"flags": ["-fsanitize=address,undefined"]},
        {"flags": ["-flto"]},
        {"flags": ["-Wall", "-Wextra", "-pedantic", "-Wold-style-cast", "-Wshadow", "-Werror", "-std=c++98"]},
        {"flags": ["-fuse-ld=gold"], "ld": "ld.gold"},
        pytest.param({"compiler": "clang++-19", "ld": "ld.lld-19", "flags": ["-flto"]}, marks=pytest.mark.clang),
    ],
    ids=lambda target: target["flags"][0],
)
def test_from_compile_to_link_to_load(project, target):
    project.write("k.cpp", INLINE)
    project.write(
        "j.cpp", "inline __attribute__((noinline)) int twice(int n) { return n; }\nint f() { return twice(1); }\n"
    )
    project.write("main.cpp", source("f()", "int f();"))
    kernels = {"k": {"source": "k.cpp"}, "j": {"source": ["main.cpp", "j.cpp"]}}
    project.manifest(kernels, {"cpu": {"toolchain": "host", **target}})
    project.env["ASAN_OPTIONS"] = "detect_leaks=0"
    assert project.build().err == ""
    assert project.evaluate("k_call()", "j_call()") == [42, 1]
    assert loaded_value(project) == 42


def test_gcov_finds_each_variants_notes_and_counts(project):
    project.write("k.cpp", 'extern "C" int call(int n) {\n  if (n)\n    return 1;\n  return 2;\n}\n')
    project.write("j.py", script())
    kernels = {"k": {"source": "k.cpp"}, "j": {"script": "j.py", "variants": {"n": [1, 2]}}}
    project.manifest(kernels, {"cpu": {"toolchain": "host", "flags": ["--coverage", "-O0"]}})
    project.build()
    assert project.evaluate("k_call(1)", "j_n1_call()") == [1, 1]
    counts = sorted(project.generated.rglob("*.gcda"))
    assert len(counts) == 3
    report = project.execute(["gcov", "--stdout", *counts]).out
    assert "1:    3:    return 1;" in report
    assert "#####:    4:  return 2;" in report
    counts[0].with_suffix(".gcno").unlink()
    assert len(project.build().ran("compile")) == 1
    assert counts[0].with_suffix(".gcno").exists()


def test_split_debug_information_is_where_the_object_says(project):
    project.write("k.cpp", INLINE)
    project.manifest({"k": {"source": "k.cpp", "flags": ["-g", "-gsplit-dwarf"]}})
    project.build()
    assert "twice" in project.execute(["readelf", "-wi", "-wk", *project.exported("objects")]).out
    project.manifest({"k": {"source": "k.cpp"}})
    project.build()
    assert not list(project.generated.rglob("*.dwo"))


def test_a_warning_is_shown_once_with_its_kernel_also_from_the_cache(project, tmp_path):
    project.write("k.cpp", 'extern "C" int call(int x) { if (x) return N; }\n')
    project.write("j.py", script("value = f'{value}; int unused'"))
    kernels = {"k": {"source": "k.cpp", "flags": ["-DN={n}"]}, "j": {"script": "j.py"}}
    kernels = {name: kernel | {"variants": {"n": [1, 2, 3]}} for name, kernel in kernels.items()}
    project.manifest(kernels, {"cpu": {"toolchain": "host", "flags": ["-Wall"], "batch": 2}})
    other = Project(shutil.copytree(project.root, tmp_path / "other"))
    for checkout in (project, other, other):
        shown = checkout.build("--cache", tmp_path / "cache").err
        assert shown.count("warning: k: k.cpp:1:") == shown.count("[-Wreturn-type]") == 1
        assert shown.count("warning: j: generated/cpu/kernels/j/j_n") == shown.count("[-Wunused-variable]") == 1


OPTIMISER_BAIT = """
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1], target="c", target_host="c", execution_backend="cython")
def bait():
    @T.prim_func
    def main(x: T.Tensor((8,), "float32"), at: T.int32, again: T.int32, big: T.int32, y: T.Tensor((3,), "float32")):
        with T.Kernel(1):
            values = T.alloc_local((8,), "float32")
            bits = T.view(values, (8,), "int32")
            hashed = T.alloc_local((1,), "int32")
            for i in T.serial(8):
                values[i] = x[i]
            values[at] = values[at] * 2
            bits[again] = bits[again] & 0x7FFFFFFF
            y[0] = values[at] + 1
            hashed[0] = big + 1
            y[1] = T.if_then_else(hashed[0] > big, 1, 2)
            y[2] = x[0] * x[0] + x[1]

    return main


if __name__ == "__main__":
    import orchestrator, torch

    arguments = torch.tensor([1 + 2**-13, -1 - 2**-12, -3, 0, 0, 0, 0, 0]), 2, 2, 2**31 - 1
    print(bait()(*arguments).tolist(), orchestrator.load("bait")(*arguments).tolist(), sep="\\n")
"""


@pytest.mark.tilelang
@pytest.mark.slow
def test_optimising_leaves_the_jits_numbers_for_views_overflow_and_rounding(project, tmp_path):
    project.write("bait.py", OPTIMISER_BAIT)
    target = {"toolchain": "host", "flags": ["-march=native"]}  # which has a fused multiply-add
    project.manifest({"bait": {"script": "bait.py", "function": "bait"}}, {"cpu": target})
    printed = project.execute([sys.executable, "bait.py"], env={"TILELANG_CACHE_DIR": tmp_path / "jit"}).out
    assert printed.splitlines()[-2:] == ["[7.0, 2.0, 0.0]"] * 2
