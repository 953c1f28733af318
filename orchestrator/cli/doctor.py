"""`doctor`."""

from __future__ import annotations

import argparse

from ..driver.doctor import examine
from .parser import request_of


def run(parsed: argparse.Namespace) -> int:
    request = request_of(parsed)
    findings = examine(request)
    ready = [name for name, found in findings.items() if all(finding.ok for finding in found)]
    for name, found in findings.items():
        print(f"{name}: {'ready' if name in ready else 'cannot be built'}")
        for finding in found:
            print(f"  {'ok' if finding.ok else 'MISSING':8}{finding.subject:10}{finding.text}")
    # As for `build`: a missing toolchain is an error only for a target that was named, or if none is left.
    return 2 if not ready or (request.targets and len(ready) < len(findings)) else 0
