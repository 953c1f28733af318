"""The user's Jinja2 files."""

import pytest
from support.outer import AWKWARD_TEXTS, Outer, printing
from support.project import script, source

from orchestrator.base.errors import StepError
from orchestrator.export.templates import render
from orchestrator.tracking.inputs import Observer, Prober

TABLE = """\
{% import "parts/macros.j2" as macros %}
{% include "extra.j2" ignore missing %}
static int {{ kernel.key | c_identifier }}_sum() {
  return {% for variant in kernel.variants %}{{ macros.term(variant) }} + {% endfor %}0;
}
"""


@pytest.fixture
def tables(project):
    project.write("gen.py", script())
    project.write("add.cpp", source(1))
    project.write("t/table.j2", TABLE)
    project.write("t/parts/macros.j2", "{% macro term(variant) %}{{ variant.symbol }}(){% endmacro %}")
    project.write("t/count.j2", "#define COUNT {{ registry.kernels | length }}\n")
    family = {"script": "gen.py", "variants": {"n": [2, 3]}, "templates": {"tables/gen.inc": "t/table.j2"}}
    project.manifest({"gen-it": family, "add": {"source": "add.cpp"}}, templates={"count.h": "t/count.j2"})
    return project


@pytest.mark.cxx
def test_an_output_follows_what_it_includes_and_is_installed(tables, tmp_path):
    def total():
        text = '#include "kernels.h"\n#include "count.h"\n#include "tables/gen.inc"\n'
        return tables.execute([tables.link(text + "int main() { return gen_it_sum() + COUNT; }")], status=None).status

    output = tables.generated / "cpu/include/tables/gen.inc"
    tables.build()
    assert total() == 7
    tables.write("t/parts/macros.j2", "{% macro term(variant) %}10 * {{ variant.symbol }}(){% endmacro %}")
    assert "t/parts/macros.j2 changed" in tables.run("explain").out
    assert tables.build().steps == ["template tables/gen.inc"]
    assert total() == 52

    written = output.stat().st_mtime_ns
    tables.write("t/extra.j2", "{# nothing #}")
    assert tables.build().steps == ["template tables/gen.inc"]
    assert output.stat().st_mtime_ns == written

    tables.run("install", "--prefix", tmp_path / "prefix")
    assert (tmp_path / "prefix/include/tables/gen.inc").read_text() == output.read_text()
    tables.manifest({"add": {"source": "add.cpp"}})
    tables.build()
    assert not output.exists()


@pytest.mark.cmake
def test_under_cmake_a_new_row_in_python_reaches_the_program(tables):
    family = {"script": "gen.py", "variants_from": "rows.py:ROWS", "templates": {"gen.inc": "t/table.j2"}}
    tables.manifest({"gen": family})
    tables.write("rows.py", "ROWS = [{'n': 2}]")
    tables.write("main.cpp", printing("gen_sum()", before='#include "gen.inc"'))
    outer = Outer(tables).driving()
    outer.configure()
    assert outer.rebuilt_output() == ["2"]
    tables.write("rows.py", "ROWS = [{'n': 2}, {'n': 30}]")
    assert outer.rebuilt_output() == ["32"]


def test_they_are_made_on_a_machine_with_no_compiler(tables):
    tables.build("--until", "rename", "--set", "cpu.compiler=absent-c++")
    assert "gen_it_n2_call() + gen_it_n3_call()" in (tables.generated / "cpu/include/tables/gen.inc").read_text()


@pytest.mark.cxx
def test_a_build_that_stops_early_makes_the_same_with_and_without_a_compiler(project):
    project.write("k.cpp", '#include <sys/types.h>\nextern "C" void call(pid_t *process) {}')
    table = "{% set built = kernel.variants[0] %}{{ kernel.signature.parameters[0].type }} {{ build_dir }} "
    project.write("t.j2", table + "{{ target_dir }}/{{ built.files.object }}")
    project.manifest({"k": {"source": "k.cpp", "templates": {"k.inc": "t.j2"}}})
    output, folders = (
        project.generated / "cpu/include/k.inc",
        f"{project.generated} {project.generated}/cpu/kernels/k/k.o",
    )
    project.build("--until", "rename", "--set", "cpu.compiler=absent-c++")
    assert output.read_text() == f"void * {folders}"
    project.run("clean")
    for whole_build in (project.build, project.ninja):
        assert not project.build("--until", "rename").ran("compile")
        assert output.read_text() == f"void * {folders}" and not project.build("--until", "rename").steps
        whole_build()
        assert output.read_text() == f"int32_t * {folders}"  # only the compiler knows the system's headers
    assert not project.build().steps


def rendered(project, text, **names):
    observer = Observer(Prober({}, str(project.generated), {}))
    return render(str(project.write("main.j2", text)), names, observer, str(project.root))


@pytest.mark.cxx
def test_text_stays_text(project):
    texts = [*AWKWARD_TEXTS, "a??/", "\n1", "{{ 1 }}", "*/"]
    program = "#include <stdio.h>\nint main() {\n{% for text in texts %}\n"
    program += "{ const char *{{ text | c_identifier }} = {{ text | c_string }}; "
    program += 'printf("%s|", {{ text | c_identifier }}); }\n{% endfor %}\n}'
    texts += ["int", "9lives", ""]
    project.execute(["g++", "-std=c++11", project.write("main.cpp", rendered(project, program, texts=texts).encode())])
    assert project.execute(["./a.out"]).out.split("|")[:-1] == texts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n{{ kernel.kye }}", "main.j2:2: there is no 'kye' here; did you mean 'key'?"),
        ("\n\n{{ nothing }}", "main.j2:3: 'nothing' is undefined"),
        ("\n{% for x in %}", "main.j2:2: Expected an expression"),
        ("\n{{ 1 | c_strng }}", "main.j2:2: No filter named 'c_strng'"),
        ("{{ kernel.core }}", "main.j2:1: this prints a value that is null"),
        ("{% include 'absent.j2' %}", "main.j2:1: there is no file"),
        ("{% include 'part.j2' %}", "part.j2:2: too few"),
        ("{% include 'broken.j2' %}", "broken.j2:3: "),
    ],
)
def test_a_mistake_is_named_with_its_line(project, text, message):
    project.write("part.j2", "\n{{ error('too few') }}")
    project.write("broken.j2", "\n\n{% if %}")
    with pytest.raises(StepError) as raised:
        rendered(project, text, kernel={"key": "k", "core": None})
    assert str(raised.value).startswith(message)
