"""`init`, `schema`, the reference page and shell completion."""

import json
import os
import shlex

import jsonschema
import pytest
import yaml
from support.needs import REPOSITORY, TOOLS
from support.outer import ORCHESTRATE_PROGRAM, Outer

from orchestrator.backends.common.backend import all_toolchains
from orchestrator.driver import starter
from orchestrator.manifest.schema import json_schema


@pytest.mark.cmake
@pytest.mark.tilelang
def test_a_new_project_builds_and_runs(project):
    project.run("init")
    outer = Outer(project)
    outer.configure(f"-DOrchestrator_DIR={project.run('--cmake-dir').out.strip()}")
    assert outer.rebuilt_output() == ["33 66 99"]
    assert "T.prim_func\n" in (project.root / "kernels/scale.py").read_text()


@pytest.mark.cxx
def test_a_new_project_needs_no_tilelang(project, monkeypatch):
    monkeypatch.setattr(starter, "find_spec", lambda name: None)
    starter.write_starter(str(project.root / "kernels.yaml"))
    assert "import tilelang" not in (project.root / "kernels/scale.py").read_text()
    project.build()
    assert project.execute([project.link((project.root / "main.cpp").read_text())]).out == "33 66 99\n"


@pytest.mark.cxx
@pytest.mark.pinned_tilelang
@pytest.mark.slow
def test_a_new_project_builds_with_the_oldest_tilelang(project):
    orchestrate = [TOOLS / "pinned-tilelang/bin/python", "-m", "orchestrator"]
    for command in ("init", "build"):
        project.execute([*orchestrate, command], env={"PYTHONPATH": REPOSITORY})
    assert project.execute([project.link((project.root / "main.cpp").read_text())]).out == "33 66 99\n"


def test_init_replaces_nothing(project):
    theirs = project.write("new/CMakeLists.txt", "theirs")
    assert "next: orchestrate build -f new/kernels.yaml" in project.run("init", "new").out
    assert theirs.read_text() == "theirs" and not (project.root / "new/main.cpp").exists()
    edited = project.write("new/kernels.yaml", "edited")
    assert "already has kernels.yaml" in project.run("init", "new", status=2).err
    assert edited.read_text() == "edited"
    assert "is a file" in project.run("init", edited, status=2).err


def test_the_new_manifest_points_at_its_schema(project):
    project.run("init")
    manifest = (project.root / "kernels.yaml").read_text()
    schema = (project.root / manifest.splitlines()[0].removeprefix("# yaml-language-server: $schema=")).read_text()
    assert schema == project.run("schema").out
    jsonschema.validate(yaml.safe_load(manifest), json.loads(schema))


@pytest.mark.parametrize("path", [REPOSITORY / "kernels.yaml", *sorted(REPOSITORY.glob("examples/*/kernels.yaml"))])
def test_the_schema_accepts_our_manifests(path):
    jsonschema.validate(yaml.safe_load(path.read_text()) | {"x-anchors": {}}, json_schema(all_toolchains()))


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"libary": "a"},
        {"targets": {"cpu": {"toolchain": "hots"}}},
        {"targets": {"cpu": {"toolchain": "host", "batch": 0}}},
        {"kernels": {"a b": {"source": "a.cpp"}}},
        {"kernels": {"a": {"source": "a.cpp", "targets": {"cpu": {"flag": []}}}}},
        {"kernels": {"a": {"source": "a.cpp", "variants": {"n": {"from": 1}}}}},
        {"kernels": {"a": {"source": "a.cpp", "variants": {"n": [1]}, "dispatch": {"n": "nearest"}}}},
    ],
)
def test_the_schema_refuses_what_validate_refuses(project, change):
    manifest = {"version": 1, "targets": {"cpu": {"toolchain": "host"}}, "kernels": {"a": {"source": "a.cpp"}}}
    validator = jsonschema.Draft202012Validator(json_schema(all_toolchains()))
    assert validator.is_valid(manifest) and not validator.is_valid(manifest | change)
    project.write("a.cpp", "")
    project.write("kernels.yaml", json.dumps(manifest | change))
    project.run("validate", status=2)


def test_an_included_manifest_has_a_schema_of_its_own(project):
    validator = jsonschema.Draft202012Validator(json.loads(project.run("schema", "--included").out))
    assert validator.is_valid({"kernels": {"a": {"source": "a.cpp"}}})
    assert not validator.is_valid({"library": "a"})


def test_the_reference_page_is_up_to_date(project):
    page = "docs/manifest-reference.md"
    fix = f"run `orchestrate schema --markdown > {page}`"
    assert (REPOSITORY / page).read_text() == project.run("schema", "--markdown").out, fix


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ins", ["install"]),
        ("build --unt", ["--until"]),
        ("build --until c", ["codegen", "compile"]),
        ("build -t ''", ["cpu", "gpu"]),
        ("build ro", ["rope", "row_sum"]),
        ("-t gpu show ro", ["rope"]),
        ("build -f sub/other.yaml ''", ["elsewhere"]),
        ("build -f missing.yaml ro", []),
    ],
)
def test_bash_completes(project, typed, offered):
    targets = {"cpu": {"toolchain": "host"}, "gpu": {"toolchain": "cuda", "arch": "sm_80"}}
    project.manifest({"elsewhere": {"source": "a"}}).rename(project.write("sub/other.yaml", ""))
    project.manifest({"rope": {"source": "a"}, "row_sum": {"source": "a", "targets": ["cpu"]}}, targets)
    program = f"""
        eval "$(orchestrate completion bash)"
        COMP_WORDS=(orchestrate {typed}) COMP_CWORD={len(shlex.split(typed))}
        $(complete -p orchestrate | sed 's/.*-F //; s/ .*//')
        echo "${{COMPREPLY[@]}}"
    """
    result = project.execute(
        ["bash", "-c", program], env={"PATH": f"{ORCHESTRATE_PROGRAM.parent}:{os.environ['PATH']}"}
    )
    assert (sorted(result.out.split()), result.err) == (offered, "")


@pytest.mark.cxx
@pytest.mark.oldest_python
def test_every_command_works_under_the_oldest_python(project):
    project.env |= {"PYTHONPATH": REPOSITORY, "ORCHESTRATOR_CACHE": project.root.parent / "cache"}
    commands = "init, validate, doctor, build, explain, list, graph --format html, schema, install --prefix ../prefix"
    for command in commands.split(", "):
        project.execute([TOOLS / "oldest-python/bin/python", "-m", "orchestrator", *command.split()])
    assert project.archive().read_bytes() == next(project.root.parent.glob("prefix/lib/*.a")).read_bytes()
