import importlib
import shutil
import sys
from pathlib import Path

import pytest
from support.project import Project


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The sample project. Tests that change it copy it first."""
    project = Project(shutil.copytree(Path(__file__).with_name("project"), tmp_path_factory.mktemp("ops") / "a b"))
    project.build()
    return project


@pytest.fixture(scope="session")
def sample(built):
    sys.path.append(str(built.generated / "cpu/python"))
    return importlib.import_module("sample")


@pytest.fixture(scope="session")
def calls_project(tmp_path_factory):
    """A kernel for each rule of calling."""
    project = Project(shutil.copytree(Path(__file__).with_name("calls"), tmp_path_factory.mktemp("calls") / "project"))
    project.build()
    project.run("install", "--prefix", "prefix")
    return project


@pytest.fixture(scope="session")
def calls(calls_project):
    sys.path.append(str(calls_project.generated / "cpu/python"))
    return importlib.import_module("calls")
