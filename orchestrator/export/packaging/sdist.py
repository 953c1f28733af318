"""A project of operators as a source distribution. The same files and metadata give the same bytes."""

import email
import gzip
import io
import os
import tarfile
from collections.abc import Iterator, Sequence

from pyproject_metadata import StandardMetadata

from ...base.files import read_bytes, text_if_there
from .wheel import TARGET_FIELD, file_stem, metadata_text

_METADATA = "PKG-INFO"


def pack_sdist(folder: str, metadata: StandardMetadata, targets: Sequence[str]) -> tuple[str, bytes]:
    """Returns the sdist's name and content. `folder` has all that goes in, and no link."""
    # From metadata 2.2 on, each field that is not marked so is a promise about the wheel.
    metadata.dynamic_metadata = [TARGET_FIELD, "Requires-External", *["Requires-Dist"] * bool(metadata.dynamic)]
    packed, stem = io.BytesIO(), file_stem(metadata)
    with gzip.GzipFile("", "wb", fileobj=packed, mtime=0) as zipped, tarfile.open(fileobj=zipped, mode="w") as archive:
        for name in sorted({*_entries(folder), _METADATA}):
            item, path, data = tarfile.TarInfo(f"{stem}/{name}"), os.path.join(folder, name), b""
            if name == _METADATA:
                data = metadata_text(metadata, {TARGET_FIELD: targets})
            elif os.path.isdir(path):
                item.type = tarfile.DIRTYPE
            else:
                data = read_bytes(path)
            item.size, item.mode = len(data), 0o755 if os.access(path, os.X_OK) else 0o644
            archive.addfile(item, io.BytesIO(data))
    return f"{stem}.tar.gz", packed.getvalue()


def _entries(folder: str) -> Iterator[str]:
    """Returns the folder's files, and the folders that no file implies."""
    for parent, folders, names in os.walk(folder):
        paths = [os.path.join(parent, name) for name in names] if names or folders else [parent]
        yield from (os.path.relpath(path, folder) for path in paths)


def targets_of_sdist(folder: str) -> list[str]:
    """Returns the targets for which an unpacked sdist is known to be whole.

    The result is empty for any other folder.
    """
    return email.message_from_string(text_if_there(folder, _METADATA)).get_all(TARGET_FIELD, [])
