"""Which flags take a path, however they are written."""

import pytest

from orchestrator.cxx.compiler.flags import SEARCH_OPTIONS, machine_flags, values_of, with_absolute_paths


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-Ia -I b -isystem /c -O2 d", "-I/p/a -I /p/b -isystem /c -O2 d"),
        ("--sysroot s --sysroot=s @f -L../l", "--sysroot /p/s --sysroot=/p/s @/p/f -L/l"),
        ("-include own.h -include cstdint -Wl,-rpath,lib", "-include /p/own.h -include cstdint -Wl,-rpath,lib"),
        ("-I -I x", "-I /p/-I x"),
    ],
)
def test_relative_paths_start_at_the_folder(flags, expected):
    words = with_absolute_paths(flags.split(), "/p", lambda path: path == "/p/own.h")
    assert [word.start + word.value for word in words] == expected.split()


def test_values_and_the_flags_that_choose_a_machine():
    flags = "-Ia -iquote b -m32 -target arm -Xclang -target-feature --sysroot s -g".split()
    assert values_of(flags, SEARCH_OPTIONS) == ["a", "b"]
    assert machine_flags(flags) == ["-m32", "-target", "arm", "--sysroot", "s"]
