"""A project of operators as a source distribution, which `python -m build` makes on its way to the wheel."""

import gzip
import io
import os
import tarfile
from collections.abc import Iterator

from pyproject_metadata import StandardMetadata

from ..base.files import STATE_FOLDER, read_bytes, write_file
from .wheel import file_stem

_MARKS_OF_MADE_FOLDERS = (STATE_FOLDER, "pyvenv.cfg", "CMakeCache.txt")


def write_sdist(project: str, metadata: StandardMetadata, folder: str) -> str:
    files = {os.path.relpath(path, project): path for path in _sources(project)}
    packed, stem = io.BytesIO(), file_stem(metadata)
    with gzip.GzipFile("", "wb", fileobj=packed, mtime=0) as zipped, tarfile.open(fileobj=zipped, mode="w") as archive:
        for name in sorted({*files, "PKG-INFO"}):
            data = bytes(metadata.as_rfc822()) if name == "PKG-INFO" else read_bytes(files[name])
            item = tarfile.TarInfo(f"{stem}/{name}")
            item.size, item.mode = len(data), 0o755 if os.access(files.get(name, ""), os.X_OK) else 0o644
            archive.addfile(item, io.BytesIO(data))
    write_file(path := os.path.join(folder, f"{stem}.tar.gz"), packed.getvalue())
    return path


def _sources(project: str) -> Iterator[str]:
    for parent, folders, names in os.walk(project):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name not in ("dist", "__pycache__")
            and not any(os.path.exists(os.path.join(parent, name, mark)) for mark in _MARKS_OF_MADE_FOLDERS)
        ]
        paths = (os.path.join(parent, name) for name in names if not name.startswith(".") and not name.endswith(".whl"))
        yield from filter(os.path.isfile, paths)
