"""Whole builds with a recording stand-in as the CANN compiler."""

import os
import re
from pathlib import Path

import pytest
from support.ascend import NO_CANN, StandInCann
from support.project import script, source

pytestmark = [pytest.mark.cxx, pytest.mark.slow]

A3 = {"toolchain": "ascendc", "arch": "a3"}
KERNEL = """\
#include "acl/acl.h"
#include "scale.h"
inline int64_t helper() { return VALUE; }
extern "C" __global__ __aicore__ void main_kernel(__gm__ uint8_t *out, int64_t n) { out[0] = helper() * SCALE + n; }
void main_kernel_tiling(int64_t n) {}
extern "C" void call(uint8_t *out, int64_t n, aclrtStream stream)
{
  main_kernel_tiling(n);
  main_kernel<<<1, nullptr, stream>>>(out, n);
}
"""
STACKS = "-mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000"
PTO = (
    f"-O2 -std=gnu++17 -xcce -fPIC -DL2_CACHE_HINT {STACKS} -mllvm -cce-aicore-record-overflow=true "
    "-mllvm -cce-aicore-addr-transform -mllvm -cce-aicore-dcci-insert-for-scalar=false"
)


@pytest.fixture
def cann(project, tmp_path):
    stand_in = StandInCann(tmp_path / "cann")
    project.env.update(stand_in.env)
    project.write("kernel.cpp", KERNEL)
    project.write("scale.h", '#include "deeper.h"\n')
    project.write("deeper.h", "#define SCALE 1\n")
    return stand_in


def family(offset):
    return {"source": "kernel.cpp", "flags": [f"-DVALUE=({{n}}+{offset})"], "variants": {"n": [1, 2]}}


def result_of(call):
    return f"[] {{ uint8_t out; {call}(&out, 0, nullptr); return out; }}()"


@pytest.mark.parametrize(
    ("toolchain", "arch", "expected"),
    [
        (
            "ascendc",
            "a2",
            "bisheng --npu-arch=dav-2201 -O2 -std=c++17 -xasc -fPIC -Wno-macro-redefined -Wno-ignored-attributes "
            "-Wno-non-c-typedef-for-linkage -DBACKEND_HYBM",
        ),
        ("ascendc", "a5", "bisheng --npu-arch=dav-3510 -O2 -fPIC -std=c++20 -mllvm -cce-aicore-dcpreload-args=false"),
        ("pto", "a3", f"bisheng --cce-aicore-arch=dav-c220 -DMEMORY_BASE {PTO}"),
        ("pto", "a5", f"bisheng --cce-aicore-arch=dav-c310 -DREGISTER_BASE {PTO}"),
        (
            "ascendc_cce",
            "a5",
            f"bisheng --cce-aicore-arch=dav-c310 -DREGISTER_BASE {PTO} -D__DAV_C310__ --cce-auto-sync --cce-mask-opt "
            "-mllvm -cce-aicore-jump-expand=true -Wno-macro-redefined -Wno-ignored-attributes "
            "-Wno-non-c-typedef-for-linkage -DBACKEND_HYBM",
        ),
    ],
)
def test_the_command_line_is_the_documented_one(project, cann, toolchain, arch, expected):
    project.manifest(
        {"k": {"source": "kernel.cpp", "flags": ["-DVALUE=5"]}}, {"npu": {"toolchain": toolchain, "arch": arch}}
    )
    project.build()
    (call,) = cann.calls()
    assert " ".join(call).startswith(expected + " -iquote ")
    assert {f"-I{cann.root}/include", f"-I{cann.root}/compiler/tikcpp/tikcfw/impl", "-Dg_tilingKey=k_tiling_key"} < set(
        call
    )
    assert (f"-I{cann.pto}/include" in call) == (toolchain != "ascendc")
    assert call[call.index("-c") + 1].endswith(".asc" if (toolchain, arch) == ("ascendc", "a5") else ".cpp")
    compiled = call[call.index("-c") + 1]
    assert Path(compiled).read_text() == project.run("show", "k").out
    assert project.run("show", "k", "--commands").out.split()[-1] == compiled


def test_ascendc_for_a5_needs_no_pto_headers_and_links_what_the_toolkit_has(project, cann):
    project.env["PTO_ISA_ROOT"] = None
    target = {"toolchain": "ascendc_cce", "arch": "a5"}
    project.manifest({"k": {"source": "kernel.cpp", "flags": ["-DVALUE=5"]}}, {"npu": target})

    def optional_libraries():
        project.build()
        assert project.evaluate(result_of("k_call"), target="npu") == [5]
        linked = project.exported("link_libraries", "npu")
        return linked[linked.index("-lmmpa") + 1 : linked.index("-lm")]

    assert optional_libraries() == ["-lerror_manager", "-lunified_dlog"]
    (cann.root / "lib64/libunified_dlog.a").unlink()
    (cann.root / "lib64/liberror_manager.a").rename(cann.root / "lib64/libascendalog.a")
    assert optional_libraries() == ["-lascendalog"]
    assert "ascendc_cce is only for a5" in project.run("validate", "--set", "npu.arch=a3", status=2).err


def test_two_entries_of_one_source_may_each_have_the_toolkits_variables(project, cann):
    project.write("k.cpp", '#include "acl/acl.h"\nextern "C" int one() { return 1; }\n' + source(2))
    project.manifest({"one": {"source": "k.cpp", "entry": "one"}, "two": {"source": "k.cpp"}}, {"a3": A3})
    with open(cann.root / "include/acl/acl.h", "a") as header:
        header.write("static int g_coreType;\n")
    project.build()
    assert project.evaluate("one_call()", "two_call()", target="a3") == [1, 2]


def test_an_engines_own_line_compiles_a_source_of_the_other_dialect(project, cann):
    own = "-D__DAV_C310__ --cce-auto-sync --cce-mask-opt -mllvm -cce-aicore-jump-expand=true -Wno-macro-redefined"
    target = {"toolchain": "pto", "arch": "a5", "flags": own}
    project.manifest({"k": {"source": "kernel.cpp", "flags": ["-DVALUE=5"]}}, {"npu": target})
    project.build()
    (call,) = cann.calls()
    assert " ".join(call).startswith(f"bisheng --cce-aicore-arch=dav-c310 -DREGISTER_BASE {PTO} ")
    assert f" {own} " in " ".join(call)
    assert project.exported("link_libraries", "npu")[:3] == [
        f"-L{cann.root}/lib64",
        "-lascendc_runtime",
        "-ltiling_api",
    ]
    assert project.evaluate(result_of("k_call"), target="npu") == [5]


def test_two_families_with_the_same_key_and_function_names_share_an_archive(project, cann):
    project.manifest({"first": family(10), "second": family(20)}, {"a3": A3})
    project.build()
    symbols = project.symbols("a3")
    for stem in ("first_n1", "first_n2", "second_n1", "second_n2"):
        assert {f"{stem}_call", f"{stem}_main_kernel", f"{stem}_tiling_key"} < set(symbols)
        assert any(f"{stem}_main_kernel_tiling" in symbol for symbol in symbols)
    assert all("first" in symbol or "second" in symbol for symbol in symbols)
    calls = [result_of(f"{name}_find({n})") for name in ("first", "second") for n in (1, 2)]
    assert project.evaluate(*calls, target="a3") == [11, 12, 21, 22]


@pytest.mark.parametrize(("batch", "calls"), [(None, 3), (4, 1)])
def test_batching_is_opt_in(project, cann, batch, calls):
    project.write("gen.py", script())
    kernel = {"script": "gen.py", "variants": {"n": [1, 2, 3]}, "batchable": True}
    project.manifest({"k": kernel}, {"a3": {**A3, "batch": batch}})
    project.build()
    assert len(cann.calls()) == calls
    assert project.evaluate("k_find(3)()", target="a3") == [3]


def test_inline_code_in_a_header_keeps_each_variants_own_body(project, cann):
    header = """
        inline int plain() { return VALUE; }
        namespace ops { template <int N> struct Times { int get() { return N * VALUE; } }; }
        inline int calls = 0;
        """
    project.write("inline.h", header)
    project.write("k.cpp", source("plain() + ops::Times<10>().get() + 100 * ++calls", '#include "inline.h"'))
    kernel = {"source": "k.cpp", "flags": ["-DVALUE={n}"], "variants": {"n": [1, 2]}}
    project.manifest({"k": kernel}, {"a3": A3})
    project.build()
    assert project.evaluate("k_n1_call()", "k_n2_call()", target="a3") == [111, 122]
    project.write("inline.h", header.replace("int get() { return N", "int other(); int get() { return other()"))
    assert "one copy of the inline code of Times, calls, plain" in project.build(status=1).err


def test_a_duplicate_strong_symbol_names_both_kernels(project, cann):
    project.write("table.h", "int shared_table[4];\n")
    for name in ("left", "right"):
        project.write(f"{name}.cpp", source("shared_table[0]", '#include "table.h"'))
    project.manifest({"left": {"source": "left.cpp"}, "right": {"source": "right.cpp"}}, {"a3": A3})
    assert "left and right both define the symbol shared_table" in project.build(status=1).err


@pytest.mark.parametrize("rejects_md", [False, True])
def test_a_header_edit_rebuilds_what_includes_it(project, cann, tmp_path, rejects_md):
    cann = StandInCann(tmp_path / "other" / "cann", rejects_md=rejects_md)
    project.env.update(cann.env)
    project.write("plain.cpp", source(1))
    project.manifest(
        {"k": {"source": "kernel.cpp", "flags": ["-DVALUE=5"]}, "plain": {"source": "plain.cpp"}}, {"a3": A3}
    )
    project.build()
    assert ("-MD" in cann.calls()[0]) != rejects_md
    project.write("deeper.h", "#define SCALE 3\n")
    assert project.build().ran("compile") == ["k"]
    assert project.evaluate(result_of("k_call"), target="a3") == [15]
    with open(cann.root / "include/acl/acl.h", "a") as header:
        header.write("// a newer toolkit\n")
    assert project.build().ran("compile") == ["k"]
    assert project.build().steps == []


def test_a_header_that_only_the_compiler_could_name_must_be_in_depends(project, cann, tmp_path):
    project.env.update(StandInCann(tmp_path / "other" / "cann", rejects_md=True).env)
    project.write("k.cpp", source("SCALE", '#define HEADER "deeper.h"\n#include HEADER'))
    project.manifest({"k": {"source": "k.cpp"}}, {"a3": A3})
    assert "has `#include HEADER`, and this compiler does not list" in project.build(status=1).err
    project.manifest({"k": {"source": "k.cpp", "depends": ["deeper.h"]}}, {"a3": A3})
    project.build()
    project.write("deeper.h", "#define SCALE 3\n")
    assert project.build().ran("compile") == ["k"]


@pytest.mark.parametrize("place", ["compiler/ccec_compiler/bin/ccec", "tools/bisheng_compiler/bin/bisheng"])
def test_the_compiler_is_found_where_toolkits_keep_it(project, tmp_path, place):
    cann = StandInCann(tmp_path / "cann", compilers=[place])
    project.write("k.cpp", source(1))
    project.manifest({"k": {"source": "k.cpp"}}, {"a3": A3})
    project.build(env={**NO_CANN, "NPU_HOME_PATH": cann.root})
    assert cann.calls()[0][0] == os.path.basename(place)


def test_a_source_for_another_chip_is_refused(project, cann):
    project.write("k.cpp", "#if defined(__DAV_C310_VEC__)\n#endif\n" + source(1))
    project.manifest({"k": {"source": "k.cpp"}}, {"a3": {"toolchain": "pto", "arch": "a3"}})
    assert "would compile to an empty kernel" in project.build(status=1).err


def test_a_generator_gets_its_platform_from_the_arch(project, cann):
    project.write("gen.py", script('value = os.environ["TL_PLATFORM"][1]'))
    project.manifest({"k": {"script": "gen.py"}}, {"old": {**A3, "arch": "a2"}, "new": A3})
    project.build(env={"TL_PLATFORM": "A5"})
    assert [project.evaluate("k_call()", target=name) for name in ("old", "new")] == [[2], [3]]


DEVICE = {"npu": {"toolchain": "aicore", "arch": "a3"}}
DEVICE_KERNEL = """\
#include <pto/pto-inst.hpp>
__attribute__((noinline, visibility("hidden"))) int64_t twice(int64_t x);
extern "C" __aicore__ int64_t kernel_entry(__gm__ int64_t *args) { return twice(args[0]) + ADDED; }
int64_t twice(int64_t x) { return 2 * x; }
"""


@pytest.mark.lld
def test_device_only_kernels_are_linked_and_listed_by_id(project, cann):
    project.write("k.cpp", DEVICE_KERNEL)
    kernels = {
        "cube": {"source": "k.cpp", "func_id": 1023, "core": "aic", "flags": ["-DADDED=1"]},
        "vector": {"source": "k.cpp", "func_id": 0, "core": "aiv", "flags": ["-DADDED=2"]},
    }
    project.manifest(kernels, DEVICE)
    project.build()
    common = f"-O3 -g -x cce -std=c++17 --cce-aicore-only -DMEMORY_BASE {STACKS}"
    for option in ("record-overflow=false", "addr-transform", "dcci-insert-for-scalar=false"):
        common += f" -mllvm -cce-aicore-{option}"
    assert sorted(" ".join(call).partition(" -iquote")[0] for call in cann.calls()) == [
        f"ccec --cce-aicore-arch=dav-c220-cube -D__AIC__ {common}",
        f"ccec --cce-aicore-arch=dav-c220-vec -D__AIV__ {common}",
    ]
    rows = project.registry("npu")["device_kernels"]
    assert [(row["func_id"], row["kernel"], row["core"]) for row in rows] == [
        (0, "vector", "aiv"),
        (1023, "cube", "aic"),
    ]
    # The stand-in's "device" is this CPU, so the exported code can be loaded and run as a runtime would.
    program = project.link(
        """
        #include <cstdio>
        #include <cstring>
        #include <sys/mman.h>
        #include "kernels.h"
        int main() {
          for (const kernels_device_kernel *k = kernels_device_kernels(); k->name; ++k) {
            void *code = mmap(nullptr, k->size, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            std::memcpy(code, kernels_device_kernel_find(k->func_id)->text, k->size);
            int64_t argument = 20;
            std::printf("%s %zu %ld\\n", k->name, k->size, reinterpret_cast<int64_t (*)(int64_t *)>(code)(&argument));
          }
          return kernels_device_kernel_find(5) != nullptr;
        }
        """,
        "npu",
    )
    sizes = [(project.generated / "npu" / row["binary"]).stat().st_size for row in rows]
    assert project.execute([program]).out == f"vector {sizes[0]} 42\ncube {sizes[1]} 41\n"
    assert project.build().steps == []


@pytest.mark.lld
@pytest.mark.parametrize(
    ("data", "used", "refusal"),
    [
        ("static const int table[] = {3, 1, 4};", "table[n]", "uses table in .rodata, but a runtime loads only .text"),
        ("int counter;", "++counter", "uses counter in .bss"),
        ("", '"text"[n]', "uses constants"),
        ("int unused = 1;", "n", None),
        ('__attribute__((section(".bl.uninit.pipe"))) static int pipe;', "pipe", None),
    ],
)
def test_data_that_a_runtime_would_not_load_is_refused(project, cann, data, used, refusal):
    project.write("k.cpp", f'{data}\nextern "C" int kernel_entry(int n) {{ return {used}; }}\n')
    project.manifest({"k": {"source": "k.cpp", "func_id": 0, "core": "aiv"}}, DEVICE)
    result = project.build(status=1 if refusal else 0)
    assert refusal in result.err if refusal else not result.err


@pytest.mark.lld
def test_a_device_entry_must_come_first(project, cann):
    project.write("k.cpp", 'int before() { return 1; }\nextern "C" void kernel_entry() {}\n')
    project.manifest({"k": {"source": "k.cpp", "func_id": 0, "core": "aiv"}}, DEVICE)
    assert "kernel_entry is not there" in project.build(status=1).err


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"func_id": 3, "core": "aiv"}, "both have the func_id 3"),
        ({"func_id": 1024, "core": "aiv"}, "`func_id` is 1024, but must be from 0 to 1023"),
        ({"func_id": -1, "core": "aiv"}, "`func_id` is -1, but must be from 0 to 1023"),
        ({"func_id": 4}, "needs a `core`"),
        ({"core": "aiv"}, "needs a `func_id`"),
    ],
)
def test_a_wrong_id_is_a_manifest_error(project, second, message):
    project.write("k.cpp", DEVICE_KERNEL)
    project.manifest(
        {"a": {"source": "k.cpp", "func_id": 3, "core": "aiv"}, "b": {"source": "k.cpp", **second}}, DEVICE
    )
    error = project.run("validate", status=2).err
    assert re.match(r"kernels\.yaml:\d+:\d+: ", error) and message in error


def test_without_cann_the_target_is_skipped_unless_it_is_named(project):
    project.env.update(NO_CANN)
    project.write("gen.py", script())
    project.manifest({"k": {"script": "gen.py"}}, {"cpu": {"toolchain": "host"}, "a3": A3})
    assert re.search(r"skipped a3: CANN was not found.*ASCEND_HOME_PATH", project.build().out)
    assert "ASCEND_HOME_PATH" in project.build("-t", "a3", status=2).err
    assert project.build("-t", "a3", "--until", "rename").steps == ["codegen k", "rename k"]


def test_doctor_names_each_missing_thing(project, cann, tmp_path):
    project.write("k.cpp", source(1))
    project.manifest({"k": {"source": "k.cpp"}}, {"npu": {"toolchain": "pto", "arch": "a3"}})

    def missing(**env):
        return "\n".join(re.findall("MISSING.*", project.run("doctor", env=env, status=2).out))

    report = project.run("doctor").out
    assert "npu: ready" in report and "stand-in for the CANN compiler 1.0" in report and str(cann.pto) in report
    assert "CANN was not found" in missing(ASCEND_HOME_PATH=None)
    assert "which is not a folder" in missing(ASCEND_HOME_PATH=tmp_path / "nowhere")
    assert f"bisheng or ccec was not found in the CANN root {tmp_path}" in missing(ASCEND_HOME_PATH=tmp_path)
    assert "the PTO headers were not found; set PTO_ISA_ROOT" in missing(PTO_ISA_ROOT=None)
    assert missing(ASCEND_HOME_PATH=None, PTO_ISA_ROOT=tmp_path).count("MISSING") == 2
    (project.root / "k.cpp").unlink()
    assert re.search(r"kernels\.yaml:\d+:\d+: there is no file .*k\.cpp", missing())


@pytest.mark.tilelang
def test_doctor_and_build_name_the_wrong_family_of_tilelang(project, cann):
    project.write("gen.py", "import tilelang\n")
    project.manifest({"k": {"script": "gen.py"}}, {"a3": A3})
    expected = r"ascendc for a3 needs tilelang-ascend, but .* has tilelang 0\.1\.\d+, the wrong family"
    assert re.search(expected, project.run("doctor", status=2).out)
    assert re.search(expected, project.build("-t", "a3", status=2).err)


WRAPPER = """\
#include <stdint.h>
typedef void *aclrtStream;
#ifndef KERNELS_K_ENTRY
#define KERNELS_K_ENTRY k_call
#endif
{declaration};
"""


def with_wrapper(project, declaration, use=""):
    project.write("wrapper.cpp", WRAPPER.format(declaration=declaration) + use)
    project.manifest({"k": {"source": "kernel.cpp", "flags": ["-DVALUE=5"], "wrappers": ["wrapper.cpp"]}}, {"a3": A3})


def test_a_wrapper_that_declares_the_entry_itself_works_unchanged(project, cann):
    declaration = 'extern "C" void KERNELS_K_ENTRY(uint8_t *out, int64_t n, aclrtStream stream)'
    with_wrapper(project, declaration, "int wrapped() { uint8_t out; KERNELS_K_ENTRY(&out, 2, nullptr); return out; }")
    assert project.build().err == ""
    assert project.execute([project.link("int wrapped(); int main() { return wrapped(); }", "a3")], status=7)


@pytest.mark.parametrize(
    ("declaration", "problem"),
    [
        ('extern "C" void KERNELS_K_ENTRY(uint8_t *out, aclrtStream stream)', "with 2 arguments, but it takes 3"),
        ('extern "C" void k_call(uint8_t *, int n, aclrtStream)', "with int as argument 2 (n), but it takes int64_t"),
        ('extern "C" int KERNELS_K_ENTRY(uint8_t *, int64_t, void *)', "as returning int32_t, but it returns void"),
        ("void KERNELS_K_ENTRY(uint8_t *, int64_t, void *)", 'without extern "C"'),
    ],
)
def test_a_declaration_that_disagrees_is_an_error_that_shows_both(project, cann, declaration, problem):
    with_wrapper(project, declaration)
    for _ in range(2):  # also when all else is built
        message = project.build(status=1).err
        assert f"wrapper.cpp:6: declares the entry of k {problem}" in message
        assert f"declared: {declaration}" in message
        assert "built:    void k_call(uint8_t *out, int64_t n, void *stream)" in message
