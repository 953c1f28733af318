"""Paths as they are written in a manifest."""

import glob
import os

from ..base.roots import expand_variables
from ..tracking.inputs import Observer
from .text.nodes import Node


def path_at(node: Node, observer: Observer, text: str | None = None) -> str:
    """Returns a path as written at a node: variables expanded, and relative to the file that it stands in."""
    expanded = expand_variables(node.value.text if text is None else text, observer.env)
    if expanded.startswith("~/"):
        expanded = (observer.env("HOME") or "~") + expanded[1:]
    return os.path.abspath(os.path.join(os.path.dirname(node.file.path), expanded))


def matches_at(node: Node, observer: Observer) -> list[str]:
    """Returns the path at a node if it exists, else what it matches as a glob."""
    path = path_at(node, observer)
    if observer.is_file(path) or observer.is_folder(path):
        return [path]
    folder = os.path.commonpath([os.path.dirname(node.file.path), path])
    return observer.glob(glob.escape(folder) + path[len(folder) :])
