"""What the things that start most often import. A new name here costs every build time: add it on purpose."""

import re
import sys

import pytest
from support.needs import REPOSITORY
from support.project import source

NOTHING_TO_DO = """
base base.code base.errors base.files base.locks base.typed_json base.version
cli cli.commands cli.commands.build cli.display cli.display.families cli.display.progress
cli.options cli.parser cli.values
driver driver.build driver.build.builder driver.build.folder driver.build.plans driver.workspace
model model.sharing plan plan.stored
tracking tracking.editable tracking.inputs tracking.records tracking.saved_digests
"""
# Beyond what these import themselves, which differs between versions of Python.
ITS_LIBRARIES = "argparse, atexit, collections.abc, contextlib, encodings.utf_8_sig, fcntl, gc, glob, hashlib"
ITS_LIBRARIES += ", importlib, json, signal, typing, __future__"


def imported_by(project, *arguments, **options):
    printed = project.execute([sys.executable, "-X", "importtime", *arguments], **options).err
    return set(re.findall(r"^import time: +\d+ \| +\d+ \| +(\S+)$", printed, re.MULTILINE))


def test_a_steps_client_imports_only_the_socket_module(project):
    client, env = REPOSITORY / "orchestrator/steps/client.py", {"ORCHESTRATOR_BROKER": project.root / "gone"}
    loaded = imported_by(project, "-I", "-S", client, "step", "digest", env=env, status=1)
    assert loaded - imported_by(project, "-I", "-S", "-c", "pass") == {"_socket"}


@pytest.mark.cxx
def test_a_build_with_nothing_to_do_imports_only_these(project):
    project.write("k.cpp", source(1))
    project.manifest({"k": {"source": "k.cpp"}})
    project.build()

    def modules_after(code):
        return set(
            project.execute([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"])
            .out.splitlines()[-1]
            .split()
        )

    needed = modules_after(f"import {ITS_LIBRARIES}; argparse.ArgumentParser()")
    loaded = modules_after("from orchestrator.cli import main; main(['build'])")
    assert loaded - needed == {"orchestrator", *(f"orchestrator.{name}" for name in NOTHING_TO_DO.split())}


def test_loading_from_a_prefix_imports_no_dependency_and_no_toolchain(project):
    code = "import sys, orchestrator; orchestrator.load; orchestrator.driver.loaded.device_named('cpu')"
    loaded = project.execute([sys.executable, "-c", f"{code}; print(*sys.modules)"]).out.split()
    assert not [name for name in loaded if re.search(r"^(yaml|pydantic|ninja|subprocess)$|toolchain|manifest", name)]
