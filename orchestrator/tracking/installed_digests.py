"""The digest of an installed file as its package's RECORD lists it, which spares reading torch's gigabytes."""

from __future__ import annotations

import base64
import glob
import os
import re

from ..base.files import text_if_there


def listed_sha256(path: str) -> str | None:
    """Returns None unless the file is as it was installed. An installer writes RECORD last, so a later change shows."""
    site, found, name = path.rpartition("-packages/")
    if not found:
        return None
    status = os.stat(path)
    line = re.compile(rf"^{re.escape(name)},sha256=([\w-]{{43}}),{status.st_size}\r?$", re.MULTILINE | re.ASCII)
    for record in glob.glob(f"{glob.escape(site + found)}*.dist-info/RECORD"):
        written = os.stat(record)
        # A change that sets its mtime back shows in the ctime, and one that was copied here in the mtime.
        is_later = written.st_ctime_ns >= status.st_ctime_ns and written.st_mtime_ns >= status.st_mtime_ns
        if is_later and (match := line.search(text_if_there(record))):
            return base64.urlsafe_b64decode(f"{match[1]}=").hex()
    return None
