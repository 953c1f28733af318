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


def built_each(project, bodies):
    """A kernel for each way of reading one input, beside one that does not read it. Returns their names."""
    kernels = [f"gen{number}" for number in range(len(bodies))]
    for name, body in zip([*kernels, "other"], [*bodies, "value = 99"], strict=True):
        project.write(f"{name}.py", script(body))
    project.manifest({name: {"script": f"{name}.py"} for name in [*kernels, "other"]})
    project.build()
    return kernels


def assert_each_remade(project, kernels, value, env=None):
    result = project.build(env=env)
    assert result.ran("codegen") == result.ran("compile") == kernels
    assert project.evaluate(*(f"{name}_call()" for name in kernels)) == [value] * len(kernels)
    assert project.build(env=env).steps == []
