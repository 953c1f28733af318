"""Steps name paths from a few roots, as in `${project}/kernels/add.py`, so that they can run elsewhere."""

import re
from collections.abc import Callable, Iterable, Mapping

from .files import is_within

_ROOT = re.compile(r"\$(?:\$|\{(\w+)\})")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-((?:[^{}]|\{[^{}]*\})*))?\}")


def literal(text: str) -> str:
    """Returns a user's text, as it has to stand in a step."""
    return text.replace("$", "$$")


class Roots:
    def __init__(self, paths: Mapping[str, str]) -> None:
        self.paths = dict(paths)
        self._longest_first = sorted(self.paths.items(), key=lambda root: (-len(root[1]), root[0]))

    def shorten(self, path: str) -> str:
        for name, root in self._longest_first:
            if is_within(path, root):
                return f"${{{name}}}{literal(path[len(root) :])}"
        return literal(path)

    def expand(self, text: str) -> str:
        return _ROOT.sub(lambda match: self.paths[match[1]] if match[1] else "$", text)

    def expand_all(self, texts: Iterable[str]) -> list[str]:
        return [self.expand(text) for text in texts]


class UnsetVariableError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"the variable {name} is not set; set it, or give a default: ${{{name}:-default}}")


def expand_variables(text: str, lookup: Callable[[str], str | None]) -> str:
    """Expand `${VAR}` and `${VAR:-default}`, and nothing else that a shell would."""

    def value_of(match: re.Match[str]) -> str:
        value = lookup(match[1])
        if match[2] is not None:
            return value or expand_variables(match[2], lookup)
        if value is None:
            raise UnsetVariableError(match[1])
        return value

    return _VARIABLE.sub(value_of, text)


def variables_in(text: str) -> list[str]:
    """Returns the names of all that `expand_variables` could look up."""
    return [name for match in _VARIABLE.finditer(text) for name in (match[1], *variables_in(match[2] or ""))]
