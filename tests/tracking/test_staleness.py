"""After any change, exactly the steps that it touches run, and the library has the new value."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from support.project import Project, script, source
from support.staleness import assert_each_remade, assert_remade, built, built_each

pytestmark = pytest.mark.cxx


@pytest.mark.parametrize("importing", ["import util", "import importlib; util = importlib.import_module('ut' + 'il')"])
def test_a_module_imported_at_any_depth(project, importing):
    built(project, f"{importing}\nvalue = util.N", {"util.py": "from sizes import N", "sizes.py": "N = 1"})
    project.write("sizes.py", "N = 2")
    assert_remade(project, 2)


def test_an_edit_in_the_same_second_at_the_same_length_is_not_served_from_bytecode(project):
    helper = project.write("sizes.py", "N = 1")
    project.execute([sys.executable, "-m", "compileall", "-q", helper])
    built(project, "from sizes import N as value", env={"PYTHONDONTWRITEBYTECODE": None})
    before = helper.stat()
    helper.write_text("N = 2")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_remade(project, 2)


def test_a_module_that_appears_earlier_on_the_path(project):
    project.write("lib/sizes.py", "N = 1")
    built(project, "sys.path.append('lib')\nfrom sizes import N as value")
    project.write("unrelated.py", "")
    assert project.build().steps == []
    project.write("sizes.py", "N = 2")
    assert_remade(project, 2)


def test_an_optional_module_that_now_exists(project):
    built(project, "try:\n    from tuned import value\nexcept ImportError:\n    value = 1")
    project.write("tuned/__init__.py", "value = 2")
    assert_remade(project, 2)


def test_a_data_file_that_appears_changes_and_goes(project):
    readings = [
        "value = open('tiles.json').read() if os.path.exists('tiles.json') else 1",
        "import pathlib; p = pathlib.Path('tiles.json'); value = p.read_text() if p.is_file() else 1",
        "try:\n    value = os.read(os.open('tiles.json', os.O_RDONLY), 9).decode()\nexcept OSError:\n    value = 1",
    ]
    kernels = built_each(project, readings)
    for text in ("2", "3"):
        project.write("tiles.json", text)
        assert_each_remade(project, kernels, int(text))
    (project.root / "tiles.json").unlink()
    assert_each_remade(project, kernels, 1)


@pytest.mark.parametrize("listing", ["os.listdir('shapes')", "__import__('glob').glob('shapes/*.txt')"])
def test_a_folder_that_is_listed(project, listing):
    built(project, f"value = len({listing})", {"shapes/a.txt": ""})
    project.write("shapes/b.txt", "")
    assert_remade(project, 2)


def test_listing_the_whole_project_does_not_see_the_build_folder_change(project):
    built(
        project,
        "value = sum(name.endswith('.txt') and 'generated' not in d for d, _, ns in os.walk('.') for name in ns)",
    )


def test_a_file_given_to_another_program(project):
    body = "import subprocess; value = subprocess.check_output(['cat', 'n.txt'], text=True)"
    built(project, body, {"n.txt": "1"}, depends=["gen.py"])
    project.write("n.txt", "2")
    assert_remade(project, 2)


def test_depends_covers_what_cannot_be_discovered(project):
    body = "import subprocess; value = subprocess.check_output('cat data/*', shell=True, text=True)"
    built(project, body, {"data/a": "1"}, depends=["data"])
    project.write("data/a", "2")
    assert_remade(project, 2)
    project.write("data/b", "5")
    assert_remade(project, 25)


def test_a_variable_that_is_set_changed_and_unset(project):
    readings = ["os.environ.get('TILE', 1)", "os.getenv('TILE', 1)", "os.environ.copy().get('TILE', 1)"]
    kernels = built_each(project, [f"value = {each}" for each in [*readings, "int(os.environb.get(b'TILE', 1))"]])
    assert project.build(env={"UNRELATED": "x", "PATH": os.environ["PATH"] + ":/nowhere"}).steps == []
    for value in (2, 3, None):
        assert_each_remade(project, kernels, value or 1, {"TILE": value})


def test_a_generator_that_walks_all_variables_depends_on_all(project):
    built(project, "value = dict(os.environ).get('TILE', 1)")
    assert_remade(project, 2, {"TILE": 2})


def test_a_variable_in_the_targets_env_is_tracked_and_never_stored(project):
    project.write("gen.py", script("value = len(os.environ['TOKEN']) + len(os.environ['PASSWORD'])"))
    project.manifest({"gen": {"script": "gen.py"}}, {"cpu": {"toolchain": "host", "env": {"TOKEN": "${SECRET}"}}})
    secrets = {"SECRET": "hunter2-a", "PASSWORD": "hunter2-b", "UNREAD": "hunter2-c"}
    assert "hunter2" not in project.build("-v", env=secrets).out
    project.build(env=secrets | {"SECRET": "hunter2-longer"})
    assert project.value("gen") == 23
    assert not [path for path in project.generated.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_header_at_any_depth_and_one_that_appears_earlier(project):
    project.write("include/a.h", '#include "b.h"')
    project.write("include/b.h", "#define N 1")
    project.write("k.cpp", source("N", '#include "a.h"'))
    project.write("other.cpp", source(0))
    kernels = {"k": {"source": "k.cpp"}, "other": {"source": "other.cpp"}}
    project.manifest(kernels, {"cpu": {"toolchain": "host", "include_dirs": ["include"]}})
    project.build()
    for name, value in (("include/b.h", 2), ("a.h", 3)):
        project.write(name, f"#define N {value}")
        assert project.build().ran("compile") == ["k"]
        assert project.value("k") == value


def test_deleting_what_is_no_longer_used(project):
    built(project, "from sizes import value", {"sizes.py": "value = 1", "old.h": ""}, flags=["-include", "old.h"])
    project.write("gen.py", script("value = 2"))
    project.manifest({"gen": {"script": "gen.py"}})
    for name in ("sizes.py", "old.h"):
        (project.root / name).unlink()
    project.build()
    assert project.value("gen") == 2


def test_a_file_replaced_by_an_older_one(project):
    older = project.write("older.py", "value = 2")
    os.utime(older, (1, 1))
    built(project, "from sizes import value", {"sizes.py": "value = 1"})
    shutil.copy2(older, project.root / "sizes.py")
    assert_remade(project, 2)


def test_a_file_from_the_future_or_merely_touched_reruns_nothing(project):
    built(project, "from sizes import value", {"sizes.py": "value = 1"})
    os.utime(project.root / "sizes.py", (time.time() + 9999,) * 2)
    assert project.build().steps == []
    project.write("other.py", script("value = 5"))
    assert project.build().ran("codegen") == ["other"]


def test_an_input_edited_while_its_step_runs(project):
    body = "value = open('n.txt').read()\nos.system('test -e done || { echo 2 > n.txt; touch done; }')"
    project.write("n.txt", "1")
    project.write("gen.py", script(body))
    project.manifest({"gen": {"script": "gen.py"}})
    project.build()
    assert project.value("gen") == 2


def test_an_input_that_never_settles_is_an_error(project):
    project.write("n.txt", "1")
    project.write("gen.py", script("open('n.txt').read()\nos.system('echo 1 >> n.txt')"))
    project.manifest({"gen": {"script": "gen.py"}})
    assert "out of date again after each run: n.txt changed" in project.build(status=1).err


def test_a_flag_reruns_only_the_compile_and_an_argument_only_its_variant(project):
    project.write("gen.py", script("value = f'{value} + EXTRA'"))

    def manifest(extra, values):
        kernel = {"script": "gen.py", "flags": [f"-DEXTRA={extra}"], "variants": {"n": values}}
        project.manifest({"gen": kernel}, {"cpu": {"toolchain": "host", "batch": 1}})

    manifest(0, [1, 2])
    project.build()
    manifest(10, [1, 2])
    result = project.build()
    assert (result.ran("codegen"), result.ran("compile")) == ([], ["gen [n=1]", "gen [n=2]"])
    manifest(10, [1, 3])
    result = project.build()
    assert (result.ran("codegen"), result.ran("compile")) == (["gen [n=3]"], ["gen [n=3]"])
    assert project.evaluate("gen_find(3)()", "!gen_find(2)") == [13, 1]


def test_adding_a_variant_recompiles_one_batch(project):
    project.write("gen.py", script())
    target = {"cpu": {"toolchain": "host", "batch": 8}}
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": list(range(1, 21))}}}, target)
    assert 3 <= len(project.build().ran("compile")) <= 6
    project.manifest({"gen": {"script": "gen.py", "variants": {"n": list(range(21))}}}, target)
    assert len(project.build().ran("compile")) == 1


@pytest.mark.clang
def test_the_compilers_link_now_points_elsewhere(project):
    link = project.root / "cxx"
    link.symlink_to(shutil.which("g++"))
    project.write("gen.py", script("value = '__GNUC__'"))
    project.manifest({"gen": {"script": "gen.py"}}, {"cpu": {"toolchain": "host", "compiler": "./cxx"}})
    project.build()
    link.unlink()
    link.symlink_to(shutil.which("clang++-19"))
    assert project.build().steps == ["archive libkernels.a", "compile gen"]
    assert project.value("gen") == 4  # what clang calls itself
    project.manifest({"gen": {"script": "gen.py"}})
    project.build(env={"CXX": "g++"})
    assert project.value("gen") > 4


def test_an_installed_package_changes_version(project, tmp_path):
    site = Project(tmp_path / "site-packages")
    site.write("tiles/__init__.py", "import importlib.metadata\nN = importlib.metadata.version('tiles')")
    site.write("tiles-1.dist-info/METADATA", "Name: tiles\nVersion: 1\n")
    project.env["PYTHONPATH"] = site.root
    built(project, "from tiles import N as value")
    site.write("unrelated-1.dist-info/METADATA", "Name: unrelated\nVersion: 1\n")
    assert project.build().steps == []
    shutil.rmtree(site.root / "tiles-1.dist-info")
    site.write("tiles-2.dist-info/METADATA", "Name: tiles\nVersion: 2\n")
    assert "the installed package tiles changed" in project.run("explain").out
    assert_remade(project, 2)


def test_a_comment_in_a_script_stops_at_codegen(project):
    quotes_its_command = "value = f'1 /* {sys.argv} */'"
    built(project, quotes_its_command)
    project.write("gen.py", script(quotes_its_command + "  # a comment"))
    assert project.build().steps == ["codegen gen"]


def test_reordering_the_manifest_and_changing_options_reruns_nothing(project):
    project.write("gen.py", script())
    targets = {"cpu": {"toolchain": "host"}, "second": {"toolchain": "host"}}
    a = {"script": "gen.py", "variants": {"n": [1, 2, 3]}, "defines": {"A": 1, "B": 2}}
    project.manifest({"a": a, "b": {"script": "gen.py"}}, targets)
    project.build()
    a = {"defines": {"B": 2, "A": 1}, "variants": {"n": [3, 1, 2]}, "script": "gen.py"}
    project.manifest({"b": {"script": "gen.py"}, "a": a}, dict(reversed(targets.items())))
    for options in ([], ["-t", "cpu"], ["-t", "second", "-j", "7"], []):
        assert project.build(*options).steps == []
    programs = Path(sys.executable).parent
    for command in ([programs / "orchestrate"], *([programs / n, "-m", "orchestrator"] for n in ("python", "python3"))):
        assert project.execute([*command, "build"]).steps == []


def test_what_is_removed_or_renamed_leaves_every_output(project):
    project.write("gen.py", script())
    kernels = {"gone": {"script": "gen.py"}, "kept": {"script": "gen.py", "variants": {"n": [1, 777]}}}
    project.manifest(kernels, {"cpu": {"toolchain": "host"}, "gone": {"toolchain": "host"}})
    project.build()
    project.manifest({"kept": {"script": "gen.py", "variants": {"n": [1]}, "kernel_name": "renamed"}})
    project.build()
    assert project.symbols() == ["renamed_find", "renamed_n1_call", "renamed_variants"]
    files = [path for path in project.generated.rglob("*") if ".orchestrate" not in path.parts]
    names = [str(path.relative_to(project.generated)).encode() for path in files]
    contents = [path.read_bytes().replace(bytes(project.root), b"") for path in files if path.is_file()]
    assert not [text for text in names + contents if b"gone" in text or b"n777" in text or b"kept_n1_call" in text]


def test_every_output_that_is_deleted_or_altered_is_made_again(project):
    built(project, variants={"n": [1, 2]})
    files = {p: p.read_bytes() for p in project.generated.rglob("*") if p.is_file() and ".orchestrate" not in p.parts}
    for number, path in enumerate(p for p in files if "other" not in p.parts and "n2" not in p.name):
        path.unlink() if number % 2 else path.write_text("damaged")
        project.build()
        assert path.read_bytes() == files[path], path


def test_damaged_state_is_repaired(project):
    built(project)
    for path in (project.generated / ".orchestrate").rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    project.build()
    assert project.value("other") == 99
    assert project.build().steps == []


def test_a_copied_project_does_not_trust_the_originals_files(project, tmp_path):
    built(project, "from sizes import value", {"sizes.py": "value = 1"})
    copy = Project(shutil.copytree(project.root, tmp_path / "copy"))
    copy.write("sizes.py", "value = 2")
    copy.build()
    assert copy.value("gen") == 2


def test_the_same_inputs_give_the_same_archive_anywhere(project, tmp_path):
    project.write("where.h", "inline const char *where() { return __FILE__; }")
    project.write("k.cpp", source("*where() + *__FILE__", '#include "where.h"'))
    project.write("gen.py", script("value = f'{value} + sizeof(__FILE__)'"))
    kernels = {"k": {"source": "k.cpp"}, "gen": {"script": "gen.py", "variants": {"n": [1, 2, 3]}}}
    project.manifest(kernels, {"cpu": {"toolchain": "host", "flags": ["-g"]}})
    other = Project(shutil.copytree(project.root, tmp_path / "a much" / "deeper folder"))
    other.generated = tmp_path / "elsewhere"
    project.build("-j", "1")
    other.build("-j", "8", "-B", other.generated)
    assert project.archive().read_bytes() == other.archive().read_bytes()


def test_explain_names_the_cause_and_runs_nothing(project):
    built(project, "from util import value\nos.getenv('TILE')", {"util.py": "value = 1"})
    assert project.run("explain").out == "up to date: no step would run\n"
    project.write("util.py", "value = 2")
    lines = project.run("explain", env={"TILE": "1"}).out.splitlines()
    assert lines[0].startswith("cpu: codegen gen: ")
    assert "util.py changed, imported by gen" in lines[0] and "the variable TILE is now set" in lines[0]
    assert lines[1] == "cpu: rename gen: if the output of codegen gen changes"
    assert not [line for line in lines if " other" in line.partition(": ")[2].partition(":")[0]]
    assert project.value("gen") == 1


def test_plain_ninja_builds_and_follows_the_manifest(project):
    built(project, "from sizes import value", {"sizes.py": "value = 1"})
    assert "no work to do" in project.ninja().out
    project.write("sizes.py", "value = 2")
    project.ninja()
    assert project.value("gen") == 2
    project.manifest({"gen": {"script": "gen.py"}, "added": {"script": "other.py"}})
    project.ninja()
    assert project.symbols() == ["added_call", "gen_call"]
    assert "no work to do" in project.ninja().out
    assert project.build().steps == []
    project.write("sizes.py", "raise ValueError('broken')")
    assert "ValueError: broken" in project.ninja(status=1).out
    project.write("kernels.yaml", "version: 1\ntargtes: {}\n")
    assert "kernels.yaml:2:1:" in project.ninja(status=1).out
