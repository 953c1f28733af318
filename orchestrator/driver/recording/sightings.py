"""The kernels that a recorded program asked the JIT for, and what became of each."""

import json
import os
from dataclasses import dataclass, field

from ...backends.common.backend import all_toolchains
from ...base.typed_json import Json
from ...generator.tilelang.jit.identity import Identity
from ...generator.tilelang.jit.seen import Seen
from ...manifest.project import Project, TargetEntry


@dataclass
class Sighting:
    seen: Seen
    count: int
    saved: str  # If the function was saved whole, this file in the spool has it.
    refusal: str = ""  # This says why it cannot be kept, once that is known.
    # Each kernel that got a variant for it has that variant's parameters here.
    kept_in: dict[str, Json] = field(default_factory=dict)
    is_saved: bool = False
    discovered_in: str = ""  # This discovered kernel has its row, and so must give the very function.
    row_has_failed: bool = False  # The build made another function of its row, so it is to be saved.

    @property
    def identity(self) -> Identity | None:
        return Identity(**self.seen.identity) if self.seen.identity else None

    @property
    def kernel(self) -> str:
        """Returns a text that is the same for all sightings of one kernel."""
        return self.identity.key if self.identity else f"{self.seen.name} {self.seen.place}"

    @property
    def label(self) -> str:
        place = self.seen.place.removeprefix(f"{os.getcwd()}/")
        return f"{self.seen.name}{f'({self.identity.parameters})' if self.identity else ''} at {place}"

    def target(self) -> Json | None:
        """Returns a manifest's target for it, or None if no toolchain builds for its kind of device."""
        asked = json.loads(self.identity.target) if self.identity else {}
        kinds = {each.jit_kind: name for name, each in all_toolchains().items()}
        if asked.get("kind") not in kinds:
            return None
        return {"toolchain": kinds[asked["kind"]], **({"arch": asked["arch"]} if "arch" in asked else {})}

    def is_for(self, target: TargetEntry) -> bool:
        wanted = self.target() or {}
        return (target.spec.toolchain, target.spec.arch) == (wanted.get("toolchain"), wanted.get("arch"))


def targets_of(project: Project, names: tuple[str, ...]) -> list[TargetEntry]:
    """A target with several architectures counts once for each."""
    chosen = (project.targets[name] for name in names or project.targets)
    return [each for target in chosen for each in target.archs or [target]]
