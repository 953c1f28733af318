"""A project with a helper, a data file, a header and a flag, for the tests of the cache and of the cluster."""

import shutil

from .project import Project, script, source


def fill(project, body="", flag=1, variants=(1, 2)):
    """Each run of its generator adds a line to the returned file, which lies outside the project."""
    runs = project.root.parent / "runs"
    runs.touch()
    generator = f"""
import helper
open({str(runs)!r}, "a").write("ran\\n")
value += helper.VALUE + int(open("data/tile.txt").read())
{body}
"""
    project.write("gen.py", script(generator))
    project.write("helper.py", "VALUE = 10\n")
    project.write("data/tile.txt", "100\n")
    project.write("include/size.h", "#define SIZE 1000\n")
    project.write("hand.cpp", source("SIZE + FLAG", '#include "size.h"'))
    set_flag(project, flag, variants)
    return runs


def set_flag(project, flag, variants=(1, 2)):
    kernels = {
        "gen": {"script": "gen.py", "variants": {"n": list(variants)}, "depends": ["gen.py"]},
        "hand": {"source": "hand.cpp", "flags": [f"-DFLAG={flag}"]},
    }
    project.manifest(kernels, {"cpu": {"toolchain": "host", "include_dirs": ["include"], "flags": ["-g"]}})


def checkout(project, root):
    shutil.copytree(project.root, root, symlinks=True, ignore=shutil.ignore_patterns("generated", "__pycache__"))
    other = Project(root)
    other.env = dict(project.env)
    return other


def done_here(result):
    """The generators and compiles that ran on this machine."""
    return [
        s for s in result.steps if s.startswith(("codegen", "compile")) and not s.endswith(("(cached)", "(remote)"))
    ]


def warnings_of(result):
    return [line for line in (result.out + result.err).splitlines() if line.startswith("warning:")]


def check_second_checkout(project, cache):
    """Another checkout does no work, gets the same archive, and misses exactly where it is edited."""
    runs = fill(project)
    first = project.build("--cache", cache)
    assert len(done_here(first)) == 4 and not warnings_of(first), first
    archive = project.archive().read_bytes()
    other = checkout(project, project.root.parent / "else" / "where $x")
    shutil.rmtree(project.root)
    runs.write_text("")

    second = other.build("--cache", cache)
    assert not done_here(second) and not warnings_of(second) and not runs.read_text(), second
    assert "4 cached" in second.out
    assert other.archive().read_bytes() == archive
    assert not other.build().steps

    for edit, expected, values in [
        (lambda: other.write("helper.py", "VALUE = 20\n"), 3, [121, 1001]),
        (lambda: other.write("data/tile.txt", "200\n"), 3, [221, 1001]),
        (lambda: other.write("include/size.h", "#define SIZE 2000\n"), 1, [221, 2001]),
        (lambda: set_flag(other, 2), 1, [221, 2002]),
    ]:
        edit()
        assert len(done_here(other.build("--cache", cache))) == expected
        assert other.evaluate("gen_n1_call()", "hand_call()") == values
