"""Where editable installs lead: the folders in a `.pth` file, and the table of a finder that one imports."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import NamedTuple

from ..base.files import text_if_there


class Redirections(NamedTuple):
    folders: list[str]  # put on `sys.path`
    finders: list[str]  # files


@cache
def redirections_in(path: str, digest: str) -> Redirections:
    site, lines = os.path.dirname(path), [line.rstrip() for line in text_if_there(path).splitlines()]
    folders = [line for line in lines if line and not line.startswith(("#", "import ", "import\t"))]
    finders = re.findall(r"^import (\w*editable\w*)", "\n".join(lines), re.MULTILINE)
    return Redirections(
        [os.path.normpath(os.path.join(site, folder)) for folder in folders], [f"{site}/{name}.py" for name in finders]
    )


@cache
def places_in(finder: str, digest: str) -> dict[str, str]:
    """setuptools, hatch and scikit-build-core each write a module's name and then its path."""
    return dict(re.findall(r"""['"](\w+)['"]\s*[:,]\s*['"](/[^'"\n]+)['"]""", text_if_there(finder)))
