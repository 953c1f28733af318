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
