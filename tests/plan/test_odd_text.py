"""Users' text stays text, in paths, arguments and definitions."""

import json

import pytest
from support.project import Project, script, source

from orchestrator.cxx.compiler.depfile import format_depfile, parse_depfile

ODD = "a b$c #d:e 'é'"
ARGUMENTS = ["$(touch x); y", "", "two\nlines", "${HOME}", "$$", "`touch x`", '{"tile": {"m": 1}}', "é\\", "*"]


@pytest.mark.cxx
@pytest.mark.parametrize("name", [ODD, 'semi;colon|"quoted"=*&(x)', "${project}"])
def test_an_odd_path_builds_and_then_has_nothing_to_do(tmp_path, name):
    project = Project(tmp_path / name)
    header = f"{name}.h".replace('"', "")
    project.write(header, "#define N 1")
    project.write(f"{ODD}/k.cpp", source("N", f'#include "../{header}"'))
    project.write(f"{ODD}/gen.py", script("value = open(rest[0]).read()"))
    data = project.write(name + ".txt", "5")
    kernels = {"k": {"source": f"{ODD}/k.cpp"}, "gen": {"script": f"{ODD}/gen.py", "codegen_args": [data.name]}}
    project.manifest(kernels)
    project.build()
    assert project.build().steps == []
    assert "no work to do" in project.ninja().out
    project.write(header, "#define N 2")
    data.write_text("6")
    project.build()
    assert project.evaluate("k_call()", "gen_call()") == [2, 6]


@pytest.mark.cuda
def test_nvcc_never_hands_a_users_text_to_its_shell(tmp_path):
    project = Project(tmp_path / f"{ODD},`touch x`")
    project.write(f"{ODD}/n.h", "#define N 1")
    project.write(f"{ODD}/k.cu", source("N + sizeof(TEXT)", '#include "n.h"'))
    text = "$(touch x) `touch x`, $HOME \\\\"
    kernel = {"source": f"{ODD}/k.cu", "flags": [f'-DTEXT="{text}"']}
    project.manifest({"k": kernel}, {"gpu": {"toolchain": "cuda", "arch": "sm_80"}})
    project.build()
    assert project.build().steps == []
    project.write(f"{ODD}/n.h", "#define N 100")
    project.build()
    assert project.evaluate("k_call()", target="gpu") == [100 + len(text)]


@pytest.mark.cxx
def test_arguments_reach_the_script_as_typed(project):
    project.write("gen.py", script("import json; json.dump(sys.argv[3:], open('seen.json', 'w'))"))
    project.manifest({"gen": {"script": "gen.py", "codegen_args": ARGUMENTS}})
    project.build()
    assert json.loads((project.root / "seen.json").read_text()) == ARGUMENTS
    assert not (project.root / "x").exists()
    assert project.build().steps == []


@pytest.mark.cxx
def test_a_definition_reaches_the_wrapper_intact(project):
    project.write("k.cpp", source(1))
    project.write("wrapper.cpp", "const char *text() { return TEXT; }")
    defines = {"TEXT": r'''"a b; 'c' \"d\" $e"'''}
    project.manifest({"k": {"source": "k.cpp", "wrappers": ["wrapper.cpp"], "defines": defines}})
    project.build()
    program = project.link("#include <cstdio>\nconst char *text(); int main() { std::puts(text()); }")
    assert project.execute([program]).out == """a b; 'c' "d" $e\n"""


@pytest.mark.cxx
def test_twenty_long_parameters_fit_in_file_names(project):
    project.write("gen.py", script())
    variants = {f"a_rather_long_parameter_name_{index}": [123456789] for index in range(19)} | {"n": [1, 2]}
    project.manifest({"gen": {"script": "gen.py", "variants": variants}})
    project.build()
    assert project.evaluate(f"gen_find({'123456789, ' * 19}2)()") == [2]


@pytest.mark.cxx
def test_five_thousand_objects_fit_in_one_archive(project):
    from orchestrator.base.roots import Roots
    from orchestrator.model.steps import ArchiveArgs, Step
    from orchestrator.steps.job import Services
    from orchestrator.steps.runner import Runner
    from orchestrator.tracking.inputs import Prober

    # Compiling each would take minutes, so the archive step alone gets copies of one object with other symbols.
    project.write("k.c", "int symbol_0000;")
    project.execute(["gcc", "-c", "k.c"])
    template = (project.root / "k.o").read_bytes()
    objects = [f"cpu/kernels/{'k' * 80}/{'variant' * 16}{number}.o" for number in range(5000)]
    for number, name in enumerate(objects):
        project.write(f"generated/{name}", template.replace(b"symbol_0000", b"symbol_%04d" % number))
    (project.generated / ".orchestrate" / "tmp").mkdir(parents=True)
    step = Step(
        "archive",
        "steps.library.archive:archive",
        ArchiveArgs(["ar"], "", objects),
        "",
        objects,
        ["all.a"],
        target="cpu",
    )
    runner = Runner(Services(Prober(project.environment(), str(project.generated)), str(project.root)))
    event = runner.run(step, Roots({"build": str(project.generated), "project": str(project.root)}))
    assert (event.status, event.message) == ("ran", "")
    index = project.execute(["nm", "--print-armap", "--target=elf64-little", "generated/all.a"]).out
    assert index.count(" in variant") == 5000


def test_depfile_paths_survive_a_round_trip():
    paths = ["/b/a b", "/b/$x", "/b/#y", "/b/c:d", "/b/'é'"]
    assert parse_depfile(format_depfile("out", [*paths, "/b/unread;able"], "/b")) == sorted(path[3:] for path in paths)
