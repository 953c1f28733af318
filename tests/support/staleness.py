"""A built project, and the check that a change remakes one kernel of it and no more."""

from .project import script

REMADE = ["archive libkernels.a", "codegen gen", "compile gen", "rename gen"]


def built(project, body="", files=None, env=None, **keys):
    """A generated kernel `gen`, beside one that nothing here may touch."""
    for name, text in (files or {}).items():
        project.write(name, text)
    project.write("gen.py", script(body))
    project.write("other.py", script("value = 99"))
    target = {"toolchain": "host"} | ({"python": "${GENERATOR_PYTHON}"} if "GENERATOR_PYTHON" in project.env else {})
    project.manifest({"gen": {"script": "gen.py", **keys}, "other": {"script": "other.py"}}, {"cpu": target})
    project.build(env=env)
    assert project.build(env=env).steps == []


def assert_remade(project, value, env=None):
    assert project.build(env=env).steps == REMADE
    assert project.value("gen") == value
    assert project.build(env=env).steps == []
