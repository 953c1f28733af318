"""Files that a generator writes beside its source are outputs."""

import pytest
from support.project import script
from support.sharing import checkout, done_here, warnings_of

from orchestrator.remote.cache import entries

pytestmark = pytest.mark.cxx

WRITING = """
import pathlib
header = {place}
header.parent.mkdir(exist_ok=True)
header.write_text("#define TILE %d\\n" % (args.n + int(open("tile.txt").read())))
value = '\\n#include "%s"\\nTILE' % {spelling}
"""
BESIDE = "pathlib.Path(args.output).parent / 'sub/tiles.h'"


def writing(project, place, spelling="'sub/tiles.h'", **keys):
    project.write("tile.txt", "10")
    project.write("gen.py", script(WRITING.format(place=place, spelling=spelling)))
    project.manifest({"gen": {"script": "gen.py", **keys}})


@pytest.mark.parametrize("spelling", ["'sub/tiles.h'", "header"])
def test_each_variant_has_its_own_files_beside_its_output(project, tmp_path, spelling):
    writing(project, BESIDE, spelling, variants={"n": [1, 2]})
    project.write("sub/tiles.h", "#define TILE -1")  # as from a run by hand
    project.env["ORCHESTRATOR_CACHE"] = tmp_path / "cache"
    project.build()
    other = checkout(project, tmp_path / "other")
    assert not done_here(other.build())
    assert other.evaluate("gen_n1_call()", "gen_n2_call()") == [11, 12]

    folder = project.generated / "cpu/kernels/gen"
    (folder / "gen_n1.files/sub/tiles.h").write_text("#define TILE -2")
    assert project.build("--no-cache").steps == ["codegen gen [n=1]"]
    writing(project, BESIDE, spelling, variants={"n": [2]})
    project.build()
    assert [each.name for each in folder.glob("*.files")] == ["gen_n2.files"]
    project.run("clean")
    assert not project.generated.exists()


def test_a_file_in_the_project_is_restored_but_never_over_one_of_the_users(project, tmp_path):
    writing(project, "pathlib.Path('sub/tiles.h')")
    project.env["ORCHESTRATOR_CACHE"] = tmp_path / "cache"
    other = checkout(project, tmp_path / "other")
    for tile, is_cached in [(10, False), (20, False), (10, True)]:
        project.write("tile.txt", str(tile))
        assert (not done_here(project.build())) == is_cached
    assert project.value("gen") == 10
    (project.root / "sub/tiles.h").unlink()
    assert "its output sub/tiles.h is missing" in project.run("explain").out
    assert project.build().steps == ["codegen gen (cached)"]
    other.write("sub/tiles.h", "// the user's")
    assert done_here(other.build()) == ["codegen gen"]


def test_variants_that_write_one_file_differently(project):
    writing(project, "pathlib.Path('sub/tiles.h')", variants={"n": [1, 2]})
    for _ in range(2):
        message = project.build("-j", "2", status=1).err
        assert "write different contents to sub/tiles.h" in message and "beside the --output" in message
    project.write("gen.py", script("open('dump.txt', 'w').write(str(args.n))"))
    (warning,) = warnings_of(project.build())
    assert "different contents to dump.txt" in warning
    assert project.build().steps == []
    project.write("reader.py", script("value = open('dump.txt').read()"))
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": [1, 2]}}, "reader": {"script": "reader.py"}})
    assert "dump.txt, which codegen reader reads" in project.build(status=1).err


def test_logs_caches_and_temporary_files_are_no_outputs(project, tmp_path):
    body = """
        import keeper, tempfile
        open("run.log", "w").write("1"), open("history", "a").write("1"), open(args.output + ".log", "w").write("1")
        open(tempfile.mkdtemp(dir=".") + "/left", "w").write("1"), tempfile.mkstemp(dir=".")
        open("removed", "w").close(), os.remove("removed")
        keeper.keep()
        open("table.part", "w").write("1"), os.rename("table.part", "table")
    """
    project.write("../site-packages/keeper.py", "open('imported', 'w')\ndef keep(): open('.cache', 'w')")
    project.write("gen.py", script(body))
    project.manifest({"gen": {"script": "gen.py"}})
    project.build("--until", "codegen", "--cache", tmp_path / "cache", env={"PYTHONPATH": tmp_path / "site-packages"})
    (path,) = tmp_path.glob("cache/*/results/*/*")
    stored = entries.unseal(str(path.relative_to(tmp_path / "cache")), path.read_bytes())
    assert entries.decode_result(stored, 2).side_outputs == {"${project}/table": b"1"}


def test_an_entry_cannot_write_outside_the_checkout_or_where_it_is_hidden(project, tmp_path):
    cache = tmp_path / "cache"
    project.write("gen.py", script())
    project.manifest({"gen": {"script": "gen.py"}})
    (project.root / "up").symlink_to(tmp_path)
    project.build("--until", "codegen", "--cache", cache)
    (path,) = cache.glob("*/results/*/*")
    name = str(path.relative_to(cache))
    result = entries.decode_result(entries.unseal(name, path.read_bytes()), 2)
    for place in (f"{tmp_path}/planted", "${project}/../planted", "${project}/up/planted", "${project}/.git/planted"):
        path.write_bytes(entries.seal(name, entries.encode_result(result._replace(side_outputs={place: b""}))))
        (project.generated / "cpu/kernels/gen/gen.lowered.cpp").unlink()
        assert done_here(project.build("--until", "codegen", "--cache", cache)) == ["codegen gen"]
    assert not (tmp_path / "planted").exists() and not (project.root / ".git").exists()


FILLING_IN = """
    import json, pathlib
    path = pathlib.Path("config.json")
    config = {"stages": 2} | json.loads(path.read_text())
    value = config["tile"]
"""


@pytest.mark.parametrize(
    "writing_back",
    [
        "path.write_text(json.dumps(config))",
        "path.rename('config.bak'), path.write_text(json.dumps(config))",
        "pathlib.Path('new').write_text(json.dumps(config)), os.replace('new', path)",
    ],
)
def test_a_file_that_is_read_and_written_back_is_an_input(project, tmp_path, writing_back):
    project.env["ORCHESTRATOR_CACHE"] = tmp_path / "cache"
    project.write("gen.py", script(f"{FILLING_IN}    {writing_back}"))
    project.manifest({"gen": {"script": "gen.py"}})
    for tile in (1, 2, 1):
        config = project.write("config.json", f'{{"tile": {tile}}}')
        project.build()
        assert project.value("gen") == tile and config.read_text() == f'{{"stages": 2, "tile": {tile}}}'
    assert project.build().steps == []
    other = checkout(project, tmp_path / "other")
    assert not done_here(other.build())
    (other.root / "config.json").unlink()
    assert "config.json" in other.build(status=1).err


def test_no_cache_writes_over_an_edit_of_a_file_that_the_generator_once_made(project, tmp_path):
    body = "os.path.exists('tile') or open('tile', 'w').write('1')\nvalue = open('tile').read()"
    project.env["ORCHESTRATOR_CACHE"] = tmp_path / "cache"
    project.write("gen.py", script(body))
    project.manifest({"gen": {"script": "gen.py"}})
    assert project.build().ran("codegen") == ["gen"]
    edited = project.write("tile", "2")
    project.build()
    assert project.value("gen") == 2 and edited.read_text() == "2"


def test_a_file_that_is_read_and_changed_each_time_stops_the_build(project):
    project.write("gen.py", script("f = open('best.log', 'a+'); f.seek(0); value = len(f.read()); f.write('.')"))
    project.manifest({"gen": {"script": "gen.py"}})
    assert "best.log changed" in project.build("--until", "codegen", status=1).err
    project.write("gen.py", script("value = int(open('count').read()); open('count', 'w').write(str(value + 1))"))
    project.write("count", "0")
    assert "count changed, which gen both reads and writes" in project.build("--until", "codegen", status=1).err


def test_what_it_reads_back_from_itself_or_its_own_program_is_no_input(project):
    body = """
        for text in "12":
            open("own", "w").write(text), open("own").read()
        os.system("sleep 0.02; echo 3 > made")
        value = int(open("made").read()) + 1
        open("made", "w").write(str(value))
    """
    project.write("gen.py", script(body))
    project.manifest({"gen": {"script": "gen.py", "depends": ["gen.py"]}})
    assert project.build().ran("codegen") == ["gen"] and project.build().steps == []
