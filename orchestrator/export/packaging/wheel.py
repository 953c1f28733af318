"""A package of operators as a wheel. The same files and metadata give the same bytes."""

import email
import io
import json
import os
import stat
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name
from pyproject_metadata import ConfigurationError, StandardMetadata
from wheel.wheelfile import WheelFile

from ...base.errors import StepError, UsageError
from ...base.files import read_bytes
from ...base.typed_json import Json
from ...base.version import __version__
from ...model.kernel import Target

_MACHINES = {0x3E: "x86_64", 0xB7: "aarch64", 0x15: "ppc64le", 0x16: "s390x", 0xF3: "riscv64"}
TARGET_FIELD = "Supported-Platform"  # of the metadata: the target of a wheel, or each that an sdist is whole for


class Wheel(NamedTuple):
    name: str  # of its file
    content: bytes
    foreign: list[str]  # libraries that it needs, which neither it nor every Linux has


class _TimelessWheel(WheelFile):  # type: ignore[misc]
    def writestr(self, name: Any, data: Any, *_: Any, **__: Any) -> None:
        item = zipfile.ZipInfo(getattr(name, "filename", name), (1980, 1, 1, 0, 0, 0))
        item.external_attr, item.compress_type = (stat.S_IFREG | 0o644) << 16, zipfile.ZIP_DEFLATED
        super().writestr(item, data)


def metadata_of(project: Json, folder: str) -> StandardMetadata:
    """`project` is as in pyproject.toml."""
    if isinstance(dynamic := project.get("dynamic"), list) and any(each != "dependencies" for each in dynamic):
        fix = "write the others in [project]" + ", or give --version" * ("version" in dynamic)
        raise UsageError(f"a wheel of kernels has no dynamic field but `dependencies`; {fix}")
    try:
        return StandardMetadata.from_pyproject({"project": project}, folder)
    except (ConfigurationError, ValueError) as error:
        raise UsageError(f"the wheel's name, version or [project] table is wrong: {error}") from None


def metadata_text(metadata: StandardMetadata, fields: Mapping[str, Sequence[str]]) -> bytes:
    """Adds further fields, for which [project] has no key."""
    message = metadata.as_rfc822()
    for name, values in fields.items():
        for value in values:
            message[name] = value
    return bytes(message)


def file_stem(metadata: StandardMetadata) -> str:
    return f"{canonicalize_name(metadata.name).replace('-', '_')}-{metadata.version}"


def describe_target(target: Target) -> str:
    return f"{target.name} ({' '.join(filter(None, [target.toolchain, target.arch]))})"


def target_of_wheel(content: bytes) -> str | None:
    """Returns the target as `describe_target` gives it. Returns None if it does not say, or is no wheel."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as wheel:
            described = (wheel.read(name) for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
            return email.message_from_bytes(next(described, b"")).get(TARGET_FIELD)
    except zipfile.BadZipFile:
        return None


def pack_wheel(
    files: Mapping[str, bytes], metadata: StandardMetadata, fields: Mapping[str, Sequence[str]], project: str
) -> Wheel:
    stem = file_stem(metadata)
    about = {"METADATA": metadata_text(metadata, fields)}
    for licence in metadata.license_files or ():
        about[f"licenses/{licence}"] = read_bytes(os.path.join(project, licence))
    groups = {"console_scripts": metadata.scripts, "gui_scripts": metadata.gui_scripts, **metadata.entrypoints}
    sections = (
        f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in each.items()) for group, each in groups.items() if each
    )
    if entry_points := "".join(sections):
        about["entry_points.txt"] = entry_points.encode()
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
        return Wheel(os.path.basename(finished), read_bytes(finished), sorted(audit["external_libs"]))


def _audit(path: str) -> Json:
    done = subprocess.run([sys.executable, "-m", "auditwheel", "show", "--json", path], capture_output=True, text=True)
    if done.returncode:
        raise StepError(f"auditwheel cannot tell the wheel's platform: {(done.stdout + done.stderr).strip()[-1000:]}")
    return dict(json.loads(done.stdout))
