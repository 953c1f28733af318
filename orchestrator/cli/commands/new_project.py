"""`init` and `schema`."""

import argparse
import os
import shlex

from ...backends.common.backend import all_toolchains
from ...driver.starter import write_starter
from ...driver.workspace import MANIFEST_NAME
from ...manifest.reference import reference_page
from ...manifest.schema import schema_text


def init(parsed: argparse.Namespace) -> None:
    manifest = os.path.join(parsed.folder, vars(parsed).get("manifest", MANIFEST_NAME))
    manifest = os.path.normpath(os.path.join(manifest, MANIFEST_NAME) if os.path.isdir(manifest) else manifest)
    for path in write_starter(os.path.abspath(manifest), "triton" if parsed.triton else ""):
        print(f"wrote {os.path.join(os.path.dirname(manifest), path)}")
    print("next: orchestrate build" + ("" if manifest == MANIFEST_NAME else f" -f {shlex.quote(manifest)}"))


def schema(parsed: argparse.Namespace) -> None:
    toolchains = all_toolchains()
    print(reference_page(toolchains) if parsed.markdown else schema_text(toolchains, parsed.included), end="")
