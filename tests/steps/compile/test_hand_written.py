"""Sources as people write them: several files, C, namespaces, exports, and types that only the compiler knows."""

import sys

import pytest
from support.project import Project, script, source

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("hand_written")]

FILES = {
    "one/k.cpp": '#include "util.h"\nint look_up(int);\nextern "C" int call(int x) { return look_up(x) + OWN; }\n',
    "one/util.h": "#define OWN 100\n",
    "two/table.cpp": '#include "util.h"\nint look_up(int x) { return x * OWN; }\n',
    "two/util.h": "#define OWN 2\n",
    "three.cpp": "static int by;\nvoid init() { by = 3; }\nint look_up(int x) { return x * by; }\n",
    "plain.c": """
        typedef _Bool flag; int tentative; static int class;
        int init(void) { class += 10; return 0; }
        long call(const float *x, flag twice, unsigned short n) { return sizeof('a') + class + tentative + n; }
    """,
    "mixed.cpp": "extern \"C\" int in_c(void);\nint call() { return in_c() * 10 + sizeof('a'); }\n",
    "helper.c": "int in_c(void) { return sizeof('a'); }\n",
    "old.c": 'template <int n> int get() { return n; }\nextern "C" int call() { return get<7>(); }\n',
    "filter.cpp": """
        namespace ops { static int taps; int set_taps(int n) { taps = n; return 0; } }
        namespace ops::dsp { double run(double x); }
        double ops::dsp::run(double x) { return x * taps * SCALE; }
    """,
    "typed.cpp": """
        #include <type_traits>
        #ifndef REAL
        #define REAL float
        #endif
        enum class Mode : unsigned char { fast };
        #define PARAMETER(type, name) type name
        extern "C" std::conditional_t<true, long, int> call(REAL x, const std::add_const_t<short> *, Mode
        #ifdef MORE
          , PARAMETER(bool, more)
        #endif
        ) { return x * 2; }
    """,
    "flags.rsp": "-DREAL=double -DMORE\n",
    "clash.cpp": '#include <stdlib.h>\nextern "C" int div(float x) { return x / 2; }\n',
}
KERNELS = {
    "double": {"source": ["one/k.cpp", "two/table.cpp"]},
    "triple": {"source": ["one/k.cpp", "three.cpp"]},
    "plain": {"source": "plain.c", "flags": ["-std=c99", "-fcommon", "-Wall", "-Wextra", "-Wno-unused-parameter"]},
    "mixed": {"source": ["mixed.cpp", "helper.c"], "flags": ["-std=c++11", "-std=c11", "-Werror"]},
    "old": {"source": "old.c"},
    "filter": {
        **{"source": "filter.cpp", "entry": "ops::dsp::run", "exports": ["ops::set_taps"]},
        **{"flags": ["-DSCALE={scale}"], "variants": {"scale": [1, 10]}},
    },
    "typed": {"source": "typed.cpp", "flags": ["@flags.rsp"]},
    "clash": {"source": "clash.cpp", "entry": "div"},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hand_written"))
    for name, text in FILES.items():
        project.write(name, text)
    project.manifest(KERNELS)
    assert project.build().err == ""
    return project


def test_the_files_of_a_kernel_are_linked_together_and_each_includes_from_beside_itself(built):
    assert built.evaluate("double_call(5)", "triple_call(5)") == [110, 115]
    assert {"double.cpp", "double.2.cpp"} <= {path.rpartition("/")[2] for path in built.exported("sources")}
    assert not [symbol for symbol in built.symbols() if "look_up" in symbol or "tentative" in symbol]


def test_a_c_file_is_c_unless_it_says_extern_c(built):
    assert built.evaluate("plain_call(0, 1, 100)", "mixed_call()", "old_call()") == [114, 41, 7]


def test_an_export_shares_the_state_of_its_own_variant(built):
    calls = ["filter_scale1_set_taps(3)", "filter_scale10_set_taps(2)", "filter_find(1)(5)", "filter_find(10)(5)"]
    assert built.evaluate(*calls) == [0, 0, 15, 100]


@pytest.mark.parametrize("origin", ["kernels.yaml", "prefix"])
def test_load_gives_the_exports(built, origin):
    built.run("install", "--prefix", "prefix")
    code = f"import orchestrator; k = orchestrator.load('filter', {{'scale': 10}}, manifest='{origin}')"
    assert built.execute([sys.executable, "-c", f"{code}; k.exports['set_taps'](4); print(k(0.5))"]).out == "20.0\n"


def test_the_compiler_settles_the_types(built):
    header = (built.generated / "cpu/include/kernels.h").read_text()
    assert "int64_t typed_call(double x, const int16_t *arg1, uint8_t arg2, bool arg3);" in header
    assert "int64_t plain_call(const float *x, bool twice, uint16_t n);" in header
    assert built.evaluate("typed_call(21, 0, 0, 0)") == [42]


def test_an_entry_may_have_the_name_of_a_library_function(built):
    assert built.evaluate("clash_call(8)") == [4]


def test_the_renamed_sources_compile_as_they_stand(built):
    commands = [each for each in built.compile_commands() if "/filter/" in each["file"] or "/plain/" in each["file"]]
    for number, command in enumerate(commands):
        built.execute([*command["arguments"], "-o", f"own{number}.o"])
    listing = built.execute(["nm", "-g", *built.root.glob("own*.o")]).out
    assert all(f" T {name}\n" in listing for name in ("plain_call", "filter_scale1_call", "filter_scale10_set_taps"))


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("struct S { int a, b; };\nint call(S s) { return s.a; }", {}, "the parameter 's' is 'S', which is not a type"),
        ("#ifdef NEVER\nint call() { return 0; }\n#endif", {}, "under a false #if"),
        (source(1), {"exports": ["absent"]}, "does not define the export 'absent'. Its entries are: call"),
        (source(1), {"exports": ["find"]}, "its symbol would end in _find"),
        (source(1), {"exports": ["call"], "entry": "run"}, "its symbol would end in _call"),
        (source(1), {"source": ["k.cpp", "./k.cpp"]}, "names a file twice"),
        (source(1), {"source": []}, "source"),
    ],
)
def test_what_cannot_be_built_is_said(project, text, keys, message):
    project.write("k.cpp", text)
    project.manifest({"k": {"source": "k.cpp", **keys}})
    result = project.build(status=None)
    assert result.status
    assert message in result.err


@pytest.mark.parametrize(
    ("state", "more", "is_refused"),
    [
        ("static int taps;", {}, True),
        ('#include "state.h"', {}, True),
        ("static int taps;", {"batchable": True, "variants": {"n": [1, 2]}}, True),
        ("#include <iostream>\nstatic const int taps = 2;", {}, False),
    ],
)
def test_two_kernels_cannot_split_a_sources_state(project, state, more, is_refused):
    project.write("state.h", "#define STATE(start) static int start##ps;\nSTATE(ta)\n")
    project.write("k.cpp", f"{state}\nconst int *where() {{ return &taps; }}\nint filter() {{ return taps; }}\n")
    project.manifest({entry: {"source": "k.cpp", "entry": entry, **more} for entry in ("where", "filter")})
    assert ("variables (taps). To share them" in project.build(status=int(is_refused)).err) == is_refused


def test_of_a_file_that_two_kernels_link_only_its_own_variables_count(project):
    for name in "ab":
        project.write(f"{name}.cpp", source("next() + ++calls", "int next(); static int calls;"))
    project.write("common.cpp", "int next() { return 1; }")
    project.manifest({name: {"source": [f"{name}.cpp", "common.cpp"]} for name in "ab"})
    assert not project.build().err
    project.write("common.cpp", "int next() { static int seed; return ++seed; }")
    assert "its own copy of its variables (seed)" in project.build(status=1).err
    project.write("copy.cpp", '#include "common.cpp"')
    project.manifest({"a": {"source": ["a.cpp", "common.cpp"]}, "b": {"source": ["b.cpp", "copy.cpp"]}})
    assert not project.build().err


@pytest.mark.cuda
@pytest.mark.tilelang
@pytest.mark.slow
def test_the_variables_of_a_toolkits_headers_are_not_a_sources_state(project):
    text = "#include <cute/layout.hpp>\n__global__ void fill(int *x) { *x = 1; }\nint one() { return 1; }\n"
    project.write("k.cu", text + "void call(int *x) { fill<<<1, 1>>>(x); }")
    kernels = {entry: {"source": "k.cu", "entry": entry} for entry in ("one", "call")}
    project.manifest(kernels, {"gpu": {"toolchain": "cuda", "arch": "sm_90a"}})
    assert project.build("one").ran("compile") == ["one"]


def test_show_names_the_file_that_the_compiler_gets(project):
    project.write("k.cpp", source(1))
    project.manifest({"k": {"source": "k.cpp"}})
    shown = project.run("show", "k", "--commands").out.split()[-1]
    assert shown.endswith("/k.unit.cpp") and f" -c {shown} " in project.build("-v").out


def test_variants_compile_side_by_side_and_an_edit_recompiles_only_its_own(project):
    compiler = project.write(
        "c++",
        """\
        #!/bin/sh
        case "$*" in *unit.cpp*)
          echo "$*" >> calls
          until [ "$(wc -l < calls)" -ge 3 ]; do sleep 0.05; done
        esac
        exec g++ "$@"
        """,
    )
    compiler.chmod(0o755)
    project.write("k.py", script())
    kernels = {"k": {"script": "k.py", "variants": {"n": [1, 2, 3]}}}
    project.manifest(kernels, {"cpu": {"toolchain": "host", "compiler": "./c++"}})
    assert len(project.build("-j", "3").ran("compile")) == 1
    project.write("k.py", script("value += 10 * (value == 2)"))
    project.build()
    assert project.evaluate("k_n1_call()", "k_n2_call()", "k_n3_call()") == [1, 12, 3]
    assert (project.root / "calls").read_text().count("\n") == 4


EMBEDDING = r"""
#define EMBED(name, file) __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.popsection");
EMBED(digit, "data/" "digit.bin")
extern "C" __attribute__((visibility("hidden"))) const char digit[];
"""


@pytest.mark.parametrize(
    "target",
    [
        {"toolchain": "host"},
        pytest.param({"toolchain": "host", "compiler": "clang++-19"}, marks=pytest.mark.clang),
    ],
    ids=["g++", "clang"],
)
def test_a_file_that_the_assembler_embeds_is_an_input(project, target):
    project.write("embed.h", EMBEDDING)
    project.write("k.cpp", source("digit[0] - '0'", '#include "embed.h"'))
    project.manifest({"k": {"source": "k.cpp"}}, {"cpu": target | {"include_dirs": ["searched"]}})
    for path, value in [("searched/data/digit.bin", 1), ("searched/data/digit.bin", 2), ("data/digit.bin", 3)]:
        project.write(path, str(value))
        project.build()
        assert project.value("k") == value
    assert not project.build().steps
