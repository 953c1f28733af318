"""A copy of this package, for tests that change it."""

import shutil

from .needs import REPOSITORY


def use_copy_of_package(project):
    """From now on the project's commands run the copy, whose folder is returned."""
    site = project.root.parent / "site-packages"
    project.env["PYTHONPATH"] = site
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(REPOSITORY / "orchestrator", site / "orchestrator", ignore=ignored)
