"""A package of operators as a wheel. The same files and metadata give the same bytes."""

import json
import os
import stat
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pyproject_metadata import ConfigurationError, StandardMetadata
from wheel.wheelfile import WheelFile

from ..base.errors import StepError, UsageError
from ..base.files import read_bytes, write_file
from ..base.typed_json import Json
from ..base.version import __version__

_MACHINES = {0x3E: "x86_64", 0xB7: "aarch64", 0x15: "ppc64le", 0x16: "s390x", 0xF3: "riscv64"}


class Wheel(NamedTuple):
    path: str
    foreign: list[str]  # libraries that it needs, which neither it nor every Linux has


class _TimelessWheel(WheelFile):  # type: ignore[misc]
    def writestr(self, name: Any, data: Any, *_: Any, **__: Any) -> None:
        item = zipfile.ZipInfo(getattr(name, "filename", name), (1980, 1, 1, 0, 0, 0))
        item.external_attr, item.compress_type = (stat.S_IFREG | 0o644) << 16, zipfile.ZIP_DEFLATED
        super().writestr(item, data)


def metadata_of(project: Json, folder: str) -> StandardMetadata:
    """`project` is as in pyproject.toml."""
    try:
        metadata = StandardMetadata.from_pyproject({"project": project}, folder)
    except (ConfigurationError, ValueError) as error:
        raise UsageError(f"the wheel's name, version or [project] table is wrong: {error}") from None
    if metadata.dynamic or metadata.scripts or metadata.gui_scripts or metadata.entrypoints:
        raise UsageError(
            "a wheel of operators has no dynamic fields, scripts or entry points; remove them from [project]"
        )
    return metadata


def file_stem(metadata: StandardMetadata) -> str:
    return f"{canonicalize_name(metadata.name).replace('-', '_')}-{metadata.version}"


def write_wheel(
    files: Mapping[str, bytes], metadata: StandardMetadata, project: str, needs: Sequence[str], folder: str
) -> Wheel:
    """`needs` are added to the project's own requirements."""
    metadata.dependencies = [*metadata.dependencies, *map(Requirement, needs)]
    stem = file_stem(metadata)
    about = {"METADATA": bytes(metadata.as_rfc822())}
    for licence in metadata.license_files or ():
        about[f"licenses/{licence}"] = read_bytes(os.path.join(project, licence))
    binary = next(data for data in files.values() if data.startswith(b"\x7fELF"))

    def written(platform: str, into: str) -> str:
        tag = f"py3-none-{platform}"  # no Python calls it but through ctypes and torch
        text = f"Wheel-Version: 1.0\nGenerator: orchestrate ({__version__})\nRoot-Is-Purelib: false\nTag: {tag}\n"
        described = {f"{stem}.dist-info/{name}": data for name, data in (about | {"WHEEL": text.encode()}).items()}
        with _TimelessWheel(path := os.path.join(into, f"{stem}-{tag}.whl"), "w") as wheel:
            for name, data in [*sorted(files.items()), *sorted(described.items())]:
                wheel.writestr(name, data)
        return path

    with tempfile.TemporaryDirectory() as scratch:
        machine = _MACHINES.get(int.from_bytes(binary[18:20], "little"), os.uname().machine)
        audit = _audit(written(f"linux_{machine}", scratch))
        finished = written(audit["overall_tag"], scratch)
        write_file(path := os.path.join(folder, os.path.basename(finished)), read_bytes(finished))
    return Wheel(path, sorted(audit["external_libs"]))


def _audit(path: str) -> Json:
    done = subprocess.run([sys.executable, "-m", "auditwheel", "show", "--json", path], capture_output=True, text=True)
    if done.returncode:
        raise StepError(f"auditwheel cannot tell the wheel's platform: {(done.stdout + done.stderr).strip()[-1000:]}")
    return dict(json.loads(done.stdout))
