"""Which device code may be one unit, and cutting its PTX apart again. No compiler runs."""

import pytest

from orchestrator.backends.cuda import ptx
from orchestrator.backends.cuda.lowered_source import device_unit, split

KERNEL = 'extern "C" __global__ void k() {\n  extern __shared__ __align__(1024) uchar buffer[];\n  buffer[0] = 1;\n}\n'
LAUNCHER = '\n// The launcher\nstatic orchestrator_kernel kernel = {(const void *)k, "k"};\n'
PTX = """\
.version 9.0
.extern .shared .align 16 .b8 a_buffer[];
.global .align 1 .b8 $str[2] = {65};
.visible .entry a()
{
$L__BB0_1:
\tmov.u32 %r1, a_buffer;
}
.visible .entry b()
{
\t// a comment
$L__BB1_1:
}
.visible .entry prints()
{
\tmov.u64 %rd1, $str;
}
"""


def source(*headers, code=KERNEL, stem="one"):
    return split(
        f"{stem}.cu",
        "".join(f"#include <tl_templates/cuda/{name}.h>\n" for name in headers) + code + LAUNCHER,
        stem,
        ["k"],
    )


def test_headers_that_only_add_names_are_merged_in_each_sources_order():
    one, two = source("intrin", "reduce", "debug"), source("copy", "intrin", "debug", stem="two")
    assert one.kind == two.kind
    unit = device_unit([one, two])
    assert unit.index("copy.h") < unit.index("intrin.h") < unit.index("reduce.h") < unit.index("debug.h")
    assert unit.count("one_buffer") == unit.count("two_buffer") == 2


def test_only_the_shared_memory_gets_the_variants_name():
    code = KERNEL.replace("buffer[0] = 1", 'x[threadIdx.x] = printf("x")').replace("buffer", "x")
    assert 'one_x[threadIdx.x] = printf("x")' in source(code=code).body


@pytest.mark.parametrize("header", ["math", "atomic", "not_yet_written"])
def test_any_other_header_keeps_sources_apart(header):
    assert source(header, "debug").kind != source("debug").kind


@pytest.mark.parametrize(
    "more", ["__device__ int count;\n", "  #define N 1\n", '#include "mine.h"\n', "#pragma pack(1)\n"]
)
def test_a_source_with_more_than_kernels_shares_nothing(more):
    assert source("debug", code=KERNEL + more).kind is None


def test_a_kernels_ptx_does_not_show_its_neighbours():
    module = ptx.parse(PTX)
    assert ptx.cut(module, ["b"]) == ".version 9.0\n.visible .entry b()\n{\n$L__BB0_1:\n}\n"
    assert ".b8 a_buffer[];" in ptx.cut(module, ["a"])
    assert ptx.cut(module, ["prints"]) is None
    assert ptx.parse(PTX + '.file 1 "a.cu"\n') is None
