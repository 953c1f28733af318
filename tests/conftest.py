import importlib
import os
import pkgutil

import pytest
import support
from hypothesis import HealthCheck, settings
from support.needs import NEEDS, ONLY_WITH_HARDWARE
from support.project import Project

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    for module in pkgutil.iter_modules(support.__path__):  # each may add needs
        importlib.import_module(f"support.{module.name}")
    config.addinivalue_line("markers", "slow: only `make test-all` runs it")
    for name, missing in NEEDS.items():
        config.addinivalue_line("markers", f"{name}: needs {missing.__doc__}")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--no-toolchain"):
        needy = [item for item in items if any(marker.name in NEEDS for marker in item.iter_markers())]
        config.hook.pytest_deselected(items=needy)
        items[:] = [item for item in items if item not in needy]


def pytest_addoption(parser):
    parser.addoption("--no-toolchain", action="store_true", help="only the tests that need no compiler and no tilelang")


def pytest_runtest_setup(item):
    for marker in item.iter_markers():
        if marker.name in NEEDS and NEEDS[marker.name]():
            reason = f"needs {NEEDS[marker.name].__doc__}"
            if os.environ.get("CI") and marker.name not in ONLY_WITH_HARDWARE:
                pytest.fail(f"{reason}, which .ci/run must install")
            pytest.skip(reason)


@pytest.fixture
def project(tmp_path):
    """An empty project folder, with helpers to fill it and to run `orchestrate` in it."""
    return Project(tmp_path / "project")
