"""A wrapper that declares the entry itself must agree with it."""

import pytest
from support.project import Project

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("wrappers")]

RIGHT = "int KERNELS_K_ENTRY(float *y, double factor);"
WRONG = "int KERNELS_K_ENTRY(float *y, float factor);"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("wrappers"))
    project.write("k.cpp", 'extern "C" int call(float *y, double factor) { *y = factor; return 0; }')
    project.write("plain.h", RIGHT)
    project.write("wrong.h", f'extern "C" {WRONG}')
    return project


def build_with(project, name, text, status):
    project.write(name, text)
    project.manifest({"k": {"source": "k.cpp", "wrappers": [name]}})
    return project.build(status=status).err


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            f'extern "C" {WRONG}',
            "w.cpp:1: declares the entry of k with float as argument 2 (factor)",
        ),
        ('#include "wrong.h"', "w.cpp, in a header, declares the entry of k with float as argument 2"),
        ('extern "C" int k_call(double *y, double);', "with double * as argument 1 (y), but it takes float *"),
        ('extern "C" int k_call(ForeignPointer y, int);', "with int as argument 2"),
    ],
)
def test_a_declaration_that_differs_fails_the_build(built, text, problem):
    message = build_with(built, "w.cpp", text, 1)
    assert problem in message and "Include the library's header" in message


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("w.c", RIGHT),
        ("w.cpp", 'extern "C" {\n#include "plain.h"\n}'),
        ("w.cpp", f'#define API extern "C"\nAPI {RIGHT}'),
        ("w.cpp", f'#ifdef FOR_ANOTHER_TARGET\nextern "C" {WRONG}\n#else\nextern "C" {RIGHT}\n#endif'),
        ("w.cpp", 'extern "C" void k_call(unsigned char *y, double);'),
    ],
)
def test_one_that_is_right_passes_however_it_is_written(built, name, text):
    assert not build_with(built, name, text, 0)
