"""An installed package as a pkg-config file."""

import re
from collections.abc import Iterable

from ...base.version import __version__
from ..package import BASE, Package


def _words(words: Iterable[str]) -> str:
    return " ".join(re.sub(r"""[\s\\"'#{]""", r"\\\g<0>", word).replace(BASE, "${prefix}") for word in words)


def pkg_config_text(package: Package, target: str) -> str:
    """Returns the text of the file in PREFIX/lib/pkgconfig."""
    flags = [f"-I{folder}" for folder in dict.fromkeys([*package.include_dirs, *package.wrapper_dirs])]
    flags += [f"-D{definition}" for definition in package.definitions]
    flags += ["-include", package.forced_include] if package.forced_include else []
    # By its file name: a plain -l would take the shared library beside it, which is there for `load`.
    libraries = [f"-L{BASE}/lib", f"-l:lib{package.library}.a", *package.link_libraries, "-lstdc++"]
    return f"""\
prefix=${{pcfiledir}}/../..
registry={_words([package.registry])}
wrappers={_words(package.wrappers)}

Name: {package.library}
Description: Kernels for the target {target}, built by orchestrate {__version__}
Version: 0
Cflags: {_words(flags)}
Libs: {_words(libraries)}
"""
