"""The shared cache in a folder: what hits, and what must not."""

import json
import os
import sys
import time
import venv

import pytest
from support.project import Project, script, source
from support.random_edits import run_random_edits
from support.sharing import check_second_checkout, checkout, done_here, fill, warnings_of

from orchestrator.remote.cache import entries

pytestmark = pytest.mark.cxx


@pytest.fixture
def cache(project, tmp_path):
    project.env["ORCHESTRATOR_CACHE"] = tmp_path / "cache"
    return tmp_path / "cache"


def objects(cache, kind="*"):
    return sorted(cache.glob(f"v1/{kind}/*/*"))


def one_generator(project, body, **keys):
    project.write("gen.py", script(body))
    project.manifest({"gen": {"script": "gen.py", **keys}})


def generate(project, **options):
    """Whether the one generator's output was cached, and what its kernel returns."""
    result = project.build("--until", "codegen", **options)
    text = (project.generated / "cpu/kernels/gen/gen.lowered.cpp").read_text()
    return result.steps == ["codegen gen (cached)"], text.partition("return ")[2].rpartition("; }")[0]


def test_a_second_checkout_builds_from_the_cache(project, tmp_path):
    check_second_checkout(project, tmp_path / "cache")


@pytest.mark.slow
def test_incremental_builds_equal_clean_ones_with_the_cache_on(project, tmp_path):
    edits = int(os.environ.get("RANDOM_EDITS", 40))
    run_random_edits(project, 8, edits, ["--cache", str(tmp_path / "cache")])
    again = project.build("-B", tmp_path / "again", "--cache", tmp_path / "cache")
    assert "cached" in again.out and not done_here(again)


@pytest.mark.tilelang
def test_a_cached_build_does_not_import_tilelang(project, cache, tmp_path):
    starts, python = tmp_path / "starts", tmp_path / "bin" / "python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\necho "$2" >> {starts}\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    project.write("gen.py", "import tilelang\n" + script("value = len(tilelang.__version__)"))
    project.manifest({"gen": {"script": "gen.py"}}, {"cpu": {"toolchain": "host", "python": str(python)}})
    project.build()
    assert "generator.server.warm:main" in starts.read_text()
    starts.write_text("")
    other = checkout(project, tmp_path / "a" / "b")
    assert not done_here(other.build())
    assert "steps.generator" not in starts.read_text()
    assert other.archive().read_bytes() == project.archive().read_bytes()
    assert max(path.stat().st_size for path in objects(cache, "steps")) < 1000  # the import's inputs are elsewhere


def test_plain_ninja_and_load_use_the_variable(project, cache):
    runs = fill(project)
    project.build()
    project.write("helper.py", "VALUE = 20\n")
    project.ninja()
    assert runs.read_text().count("ran") == 4
    project.write("helper.py", "VALUE = 10\n")
    project.ninja()
    assert project.evaluate("gen_n1_call()") == [111]
    project.write("helper.py", "VALUE = 20\n")
    load = "import orchestrator; print(orchestrator.load('gen', {'n': 1})())"
    assert project.execute([sys.executable, "-c", load]).out.split()[-1] == "121"
    assert runs.read_text().count("ran") == 4


def test_one_step_keeps_several_sets_of_inputs(project, cache):
    one_generator(project, 'value = open(open("choice").read()).read()')
    project.write("a", "1"), project.write("b", "2")
    outcomes = []
    for choice in "abab":
        project.write("choice", choice)
        outcomes.append(generate(project))
    assert outcomes == [(False, "1"), (False, "2"), (True, "1"), (True, "2")]


@pytest.mark.parametrize("in_repository", [False, True])
def test_a_helper_beside_the_project_is_checked_in_its_own_checkout(tmp_path, in_repository):
    outcomes = []
    for name, number in [("first", 1), ("second", 2), ("third", 1)]:
        project = Project(tmp_path / name / "project")
        project.env["ORCHESTRATOR_CACHE"] = tmp_path / "cache"
        project.write("../common/util.py", f"VALUE = {number}\n")
        if in_repository:
            project.write("../.git/HEAD", "")
        one_generator(project, 'sys.path.append("../common")\nfrom util import VALUE as value')
        outcomes.append(generate(project))
    assert outcomes[:2] == [(False, "1"), (False, "2")] and outcomes[2][1] == "1"
    assert outcomes[2][0] or not in_repository


def test_an_output_that_holds_its_path_hits_only_there(project, cache, tmp_path):
    one_generator(project, "value = 'sizeof \"%s\"' % os.path.abspath(__file__)")
    generate(project)
    other = checkout(project, tmp_path / "other")
    assert generate(other) == (False, f'sizeof "{other.root}/gen.py"')
    project.run("clean")
    assert generate(project) == (True, f'sizeof "{project.root}/gen.py"')


@pytest.mark.parametrize("named_in", ["script", "arguments", "variable", "editable install"])
def test_an_absolute_path_into_the_first_checkout_is_followed(project, cache, tmp_path, named_in):
    path = str(project.write("lib/number.py", "value = 1"))
    if named_in == "editable install":
        venv.create(tmp_path / "venv", symlinks=True)
        (next((tmp_path / "venv").glob("lib/*/site-packages")) / "own.pth").write_text(f"{project.root}/lib\n")
        project.write("gen.py", script("from number import value"))
        target = {"toolchain": "host", "python": str(tmp_path / "venv/bin/python")}
        project.manifest({"gen": {"script": "gen.py"}}, {"cpu": target})
    else:
        project.env["NUMBER"] = path
        where = {"script": repr(path), "arguments": "rest[0]", "variable": "os.environ['NUMBER']"}[named_in]
        one_generator(project, f"exec(open({where}).read())", codegen_args=[path] * (named_in == "arguments"))
    generate(project)
    other = checkout(project, tmp_path / "other")
    project.write("lib/number.py", "value = 22")
    assert generate(other) == (False, "22")


def test_variables_count_but_leave_no_trace(project, cache, tmp_path):
    from orchestrator.base.files import digest_of

    one_generator(project, 'from util import VALUE\nvalue = VALUE + len(os.environ["PASSWORD"])')
    project.write("lib/util.py", "VALUE = 10")
    other = checkout(project, tmp_path / "other")
    assert generate(project, env={"PASSWORD": "hunter2", "PYTHONPATH": project.root / "lib"}) == (False, "17")
    assert generate(other, env={"PASSWORD": "hunter2", "PYTHONPATH": other.root / "lib"}) == (True, "17")
    assert generate(other, env={"PASSWORD": "hunter22", "PYTHONPATH": other.root / "lib"}) == (False, "18")
    for path in objects(cache):
        text = entries.unseal(str(path.relative_to(cache)), path.read_bytes()).decode()
        assert not any(word in text for word in ("hunter2", digest_of("PASSWORD=hunter2"), str(project.root)))


def test_another_compiler_misses(project, cache, tmp_path):
    project.write("hand.cpp", source("VERSION"))
    project.manifest({"hand": {"source": "hand.cpp"}})
    for version, place, steps in [(1, "a", ["compile hand"]), (2, "b", ["compile hand"]), (1, "c", [])]:
        compiler = project.write(f"../{place}/bin/c++", f'#!/bin/sh\nexec g++ -DVERSION={version} "$@"\n')
        compiler.chmod(0o755)
        assert done_here(project.build(env={"CXX": compiler.resolve()})) == steps
        assert project.value("hand") == version


def test_code_for_this_processor_says_so(project, cache):
    project.write("hand.cpp", source(1))
    project.manifest({"hand": {"source": "hand.cpp", "flags": ["-march=native"]}})
    project.build()
    (path,) = objects(cache, "steps")
    (candidate,) = entries.decode_candidates(entries.unseal(str(path.relative_to(cache)), path.read_bytes()))
    assert "cpu:" in candidate.own


def test_a_generator_that_opened_a_device_is_not_cached(project, cache):
    # There is no device to open here, so another one is passed off as a GPU.
    body = 'os.readlink = lambda path, real=os.readlink: real(path).replace("/dev/zero", "/dev/nvidia0")\n'
    body += 'keep = os.open("/dev/zero", 0)'
    one_generator(project, body)
    generate(project)
    assert not objects(cache)


def test_an_input_that_changes_during_the_step_is_not_stored_under_its_old_content(project, cache, tmp_path):
    edit = f"test -e {tmp_path}/edited || (echo 2 > number; touch {tmp_path}/edited)"
    body = f"open('number').close()\nos.system({edit!r})\nvalue = int(open('number').read())"
    one_generator(project, body, depends=["gen.py"])
    project.write("number", "1\n")
    assert generate(project)[1] == "2"
    project.write("number", "1\n")
    assert generate(project) == (False, "1")


@pytest.mark.parametrize("kind", ["steps", "groups", "results"])
def test_damaged_entries_are_rebuilt_and_replaced(project, cache, kind):
    one_generator(project, "value = 7")
    generate(project)
    assert objects(cache, kind)
    for path in objects(cache, kind):
        content = path.read_bytes()
        path.write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    project.run("clean")
    result = project.build("--until", "codegen")
    assert result.steps == ["codegen gen"] and len(warnings_of(result)) == 1 and "damaged" in result.err
    assert not warnings_of(project.build("--until", "codegen"))
    project.run("clean")
    assert generate(project) == (True, "7")


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        ("results", b"[[1, 1, 1], []]\nabc"),
        ("results", b'{"../../escaped": "text"}\n'),
        ("steps", b'[[[], ["../../../escaped"]]]'),
        ("steps", b'[[["run:rm", "file:${nowhere}/x"], []], [["file:\\u0000"], []]]'),
    ],
)
def test_a_well_sealed_entry_that_makes_no_sense_is_a_miss(project, cache, tmp_path, kind, payload):
    one_generator(project, "value = 7")
    generate(project)
    (path,) = objects(cache, kind)
    path.write_bytes(entries.seal(str(path.relative_to(cache)), payload))
    project.run("clean")
    assert generate(project) == (False, "7")
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("how", ["option", "variable"])
def test_read_only(project, cache, how):
    one_generator(project, "value = open('number').read()")
    project.write("number", "1")
    generate(project)
    for path in objects(cache):
        os.utime(path, (1, 1))
    before = objects(cache)
    project.env["ORCHESTRATOR_CACHE_READ_ONLY"] = "1" if how == "variable" else None
    for number, step in [("2", "codegen gen"), ("1", "codegen gen (cached)")]:
        project.write("number", number)
        assert project.build("--until", "codegen", *["--cache-read-only"] * (how == "option")).steps == [step]
    assert objects(cache) == before and all(path.stat().st_mtime == 1 for path in before)


def test_no_cache_and_a_relative_folder(project, cache):
    one_generator(project, "")
    project.build("--until", "codegen", "--no-cache")
    assert not cache.exists()
    project.run("clean")
    project.build("--until", "codegen", "--cache", "../relative")
    assert objects(project.root.parent / "relative") and not cache.exists()


def test_many_writers(project, cache, tmp_path):
    fill(project)
    others = [checkout(project, tmp_path / f"writer{number}") for number in range(3)]
    for build in [other.start("build") for other in others]:
        assert "warning" not in build.communicate()[0] and build.returncode == 0
    assert not done_here(project.build())
    assert {other.archive().read_bytes() for other in others} == {project.archive().read_bytes()}
    assert not list(cache.rglob("*.tmp"))


def test_stats_and_prune(project, cache):
    one_generator(project, "value = open('number').read()")
    for number in "123":
        project.write("number", number)
        generate(project)
    stats = json.loads(project.run("cache", "stats", "--json").out)
    assert stats["results"] == 3 and stats["bytes"] == sum(path.stat().st_size for path in objects(cache))
    foreign = [cache / "notes.txt", cache / "v1" / "results" / "notes.txt"]
    abandoned = objects(cache)[0].with_suffix(".ab12.tmp")
    for path in [*foreign, abandoned]:
        path.write_text("text")
    for path in [*foreign, *objects(cache)]:
        os.utime(path, (1, time.time() - 40 * 86400))
    project.write("number", "1")
    assert generate(project) == (True, "1")

    assert "would remove 3 objects" in project.run("cache", "prune", "--older-than", "30d", "-n").out
    assert "removed 3 objects" in project.run("cache", "prune", "--older-than", "30d").out
    assert "1 result in" in project.run("cache", "stats").out and not abandoned.exists()
    project.run("clean")
    assert generate(project) == (True, "1")
    project.run("cache", "prune", "--max-size", "0", status=2, env={"ORCHESTRATOR_CACHE_READ_ONLY": "yes"})
    project.run("cache", "prune", "--max-size", "0")
    assert not objects(cache) and all(path.exists() for path in foreign)
