"""Where a new file in one of the user's include folders would hide a header that a compile read."""

import re
from collections.abc import Iterable

from ..tracking.inputs import Observer

# The compiler's own include folders end so.
_BUILT_IN = re.compile(r".*/(?:include(?:-fixed)?|c\+\+/[^/]+|\w+-linux-\w+|cccl)/")

Tree = dict[str, "Tree"]  # of names, folder by folder


def note_hiding_places(
    headers: Iterable[str], own_folders: list[str], other_folders: list[str], observer: Observer
) -> None:
    """A depfile has each header's path but not its name in the #include, so that is taken from the search folders."""
    starts = [folder + "/" for folder in (*own_folders, *other_folders)]
    tree: Tree = {}
    for path in headers:
        names = [path[len(start) :] for start in starts if path.startswith(start)]
        built_in = _BUILT_IN.match(path)
        for name in [*names, *([path[built_in.end() :]] if built_in else [])]:
            branch = tree
            for part in name.split("/"):
                branch = branch.setdefault(part, {})
    for folder in own_folders:
        _note(tree, folder, observer)


def _note(tree: Tree, folder: str, observer: Observer) -> None:
    if tree:
        for name in observer.note(f"among:{folder}/{'|'.join(sorted(tree))}").split("|"):
            _note(tree.get(name, {}), f"{folder}/{name}", observer)
