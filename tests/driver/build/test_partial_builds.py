"""After a build of some kernels, or up to some stage, no object or library in the build folder holds their old code."""

import pytest
from support.project import script, source

import orchestrator

pytestmark = pytest.mark.cxx


def marked(mark):
    return source(f'((volatile const char *)"{mark} code")[0]')


def holding(project, mark):
    files = (path for path in project.generated.glob("cpu/**/*") if path.suffix in (".o", ".a", ".so"))
    return sorted(path.name for path in files if f"{mark} code".encode() in path.read_bytes())


@pytest.fixture
def built(project):
    project.write("k.cpp", marked("old"))
    project.write("other.py", script())
    project.manifest({"k": {"source": "k.cpp"}, "other": {"script": "other.py"}})
    project.run("install", "--prefix", "prefix")
    orchestrator.load("k", manifest=project.root)
    assert holding(project, "old") == ["k.o", "k.so", "libkernels.a", "libkernels.so"]
    return project


@pytest.mark.parametrize("part", [["k"], ["--until", "rename"], ["--until", "compile"]], ids=" ".join)
def test_what_held_the_old_code_is_gone_until_the_next_whole_build(built, part):
    built.write("k.cpp", marked("new"))
    assert "removed cpu/libkernels.a, cpu/shared/libkernels.so" in built.build(*part).out
    assert holding(built, "old") == []
    assert not [step for step in built.build().steps if "other" in step]
    assert built.value("k") == ord("n")


def test_also_if_the_kernel_was_built_on_the_way_to_something_else_or_has_another_name(built):
    built.write("k.cpp", marked("new"))
    orchestrator.load("k", manifest=built.root)
    assert built.build("k").steps == [] and holding(built, "old") == []
    built.build()
    built.write("k.cpp", marked("newer"))
    built.manifest({"renamed": {"source": "k.cpp"}}, library="renamed")
    built.build("renamed")
    assert holding(built, "new") == []


def test_a_partial_build_that_changes_no_code_removes_nothing(built):
    built.write("other.py", script("# a comment"))
    assert built.build("other").steps == ["codegen other"]
    assert len(holding(built, "old")) == 4 and built.build().steps == []
