"""The variants that a compile step works on, and the two files that it makes of them."""

import os
from collections.abc import Iterator
from shutil import copyfile
from typing import NamedTuple

from ...base.files import read_bytes
from ...base.typed_json import dumps, loads
from ...cxx.compiler.flags import with_absolute_paths
from ...model.kernel import Variant
from ...model.signature import Built, Entries, Findings, Interface
from .compiler import Compile
from .objects import merge


class Member(NamedTuple):
    label: str
    variant: Variant
    findings: Findings
    flags: list[str]  # that its source asks for

    @property
    def source(self) -> str:
        """Relative to the build folder."""
        return self.variant.files.source

    @property
    def symbols(self) -> list[str]:
        return self.findings.interface.symbols(self.variant.stem)

    def built(self, interface: Interface | None = None) -> dict[str, Built]:
        return {self.variant.key: Built(interface or self.findings.interface, self.findings.interface.signature)}


class Compiled(NamedTuple):
    path: str  # of an object whose only global symbols are those of these variants
    variants: dict[str, Built]


def members_of(job: Compile) -> Iterator[Member]:
    for variant in job.args.group.variants:
        findings = loads(Findings, read_bytes(job.path(variant.findings_file)))
        folder = job.roots.expand(job.args.generator_folder)
        words = with_absolute_paths(findings.interface.flags, folder, job.observer.is_file)
        yield Member(variant.label(job.args.group.key), variant, findings, [word.start + word.value for word in words])


def publish(job: Compile, compiled: list[Compiled]) -> None:
    result = compiled[0].path if len(compiled) == 1 else merge(job, [each.path for each in compiled], "group")
    if not result.startswith(job.scratch):
        result = copyfile(result, os.path.join(job.scratch, "result.o"))
    job.publish(job.step.outputs[0], result)
    write_entries(job, {key: built for each in compiled for key, built in each.variants.items()})


def write_entries(job: Compile, variants: dict[str, Built]) -> None:
    job.write(job.step.outputs[-1], dumps(Entries(dict(sorted(variants.items())))))
