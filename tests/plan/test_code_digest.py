"""A step is keyed by the code that it runs, and by no other."""

import json
import re
import sys

import grimp
import pytest
from support.needs import REPOSITORY
from support.package import use_copy_of_package
from support.sharing import done_here, fill

from orchestrator.plan.code_digest import files_run_by, modules_named_in

PACKAGE = REPOSITORY / "orchestrator"
CODEGEN, COMPILE = ["codegen gen [n=1]"], ["compile gen [n=1]", "compile hand"]


def append(path, text="# edited\n"):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.cxx
def test_a_teams_cache_survives_edits_to_code_that_its_steps_do_not_run(project, tmp_path):
    package = use_copy_of_package(project)
    fill(project, variants=[1])

    def misses():
        project.run("clean")
        return done_here(project.build("--cache", tmp_path / "cache"))

    assert misses() == CODEGEN + COMPILE
    for name in "cli/options manifest/keys plan/ninja export/c/header base/version backends/cuda/toolchain".split():
        append(package / f"{name}.py")
    assert misses() == []
    append(package / "generator/tracing/tracer.py")
    assert misses() == CODEGEN
    append(package / "cxx/compiler/elf.py", "def later():\n    from .new import helper\n")
    (package / "cxx/compiler/new.py").touch()
    assert misses() == COMPILE
    append(package / "cxx/compiler/new.py")
    assert done_here(project.build("--cache", tmp_path / "cache")) == COMPILE


def file_of(module):
    path = module.removeprefix("orchestrator").lstrip(".").replace(".", "/")
    return f"{path}.py" if (PACKAGE / f"{path}.py").exists() else f"{path}/__init__.py".lstrip("/")


def test_every_import_that_pythons_grammar_shows_is_followed():
    graph = grimp.build_graph("orchestrator", exclude_type_checking_imports=True, cache_dir=None)
    for module in sorted(graph.modules):
        if re.match(r"orchestrator\.(steps|backends)\.", module):
            found = files_run_by([module.removeprefix("orchestrator.")])
            assert set(map(file_of, graph.find_upstream_modules(module) | {module})) <= found.keys()


def test_every_name_of_code_leads_to_some():
    for path in PACKAGE.rglob("*.py"):
        assert all((PACKAGE / file_of(module)).exists() for module in modules_named_in(path.read_text())), path


# Does one step again in a process of its own, and says which of our files that loaded.
ONE_STEP = """\
import os, sys, tempfile
from orchestrator.base.roots import Roots
from orchestrator.base.typed_json import read_as
from orchestrator.model.steps import Plan
from orchestrator.steps import job
from orchestrator.steps import runner
from orchestrator.tracking.inputs import Prober
plan = read_as(Plan, sys.argv[1])
services = job.Services(Prober(os.environ, plan.roots["build"]), tempfile.mkdtemp(dir="."))
runner.perform_locally(job.Job(plan.steps[int(sys.argv[2])], Roots(plan.roots), services))
print(*(name for name in sys.modules if name.startswith("orchestrator")))
"""


@pytest.mark.cxx
def test_no_step_loads_code_that_is_not_in_its_key(project):
    fill(project, "print(*(name for name in sys.modules if name.startswith('orchestrator')))", variants=[1])
    project.build()
    plan = project.generated / ".orchestrate/plans/cpu/steps.json"
    for number, step in enumerate(json.loads(plan.read_text())["steps"]):
        loaded = project.execute([sys.executable, "-c", ONE_STEP, plan, number]).out.split()
        if step["kind"] == "codegen":
            loaded += next(project.generated.rglob("*.codegen.log")).read_text().split()
            assert "orchestrator.generator.tracing.tracer" in loaded
        assert set(map(file_of, loaded)) <= files_run_by(modules_named_in(json.dumps(step))).keys(), step["kind"]
