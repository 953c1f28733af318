"""The file that `orchestrate record` writes for a kernel, and `variants_from` reads."""

from ..text.nodes import Node, Problems, plain

FORMAT = 1
COUNT = "x-count"


def is_readable(document: Node, version: int, problems: Problems) -> bool:
    """This serves each of our files that starts with `format`."""
    found = plain(document.at("format").data())
    if not document.get("format"):
        problems.add(document, f'this file lacks its version; it must start as in {{"format": {version},')
    elif not isinstance(found, (int, float)):
        problems.add(document.at("format"), f"`format` is a number; write it as {version}, without quotes")
    elif found != version:
        problems.add(document.at("format"), f"this release reads format {version} of this file; upgrade orchestrator")
    return bool(found == version)


def rows_in(document: Node, problems: Problems) -> Node | None:
    """A table of another origin is its own rows."""
    if not (document.get("format") or document.get("rows")):
        return document
    if not is_readable(document, FORMAT, problems):
        return None
    return document.at("rows")
