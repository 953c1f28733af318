"""What the build needs to know of a kernel language before it imports that language's library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Language(NamedTuple):
    """Its functions are given by name, as in base/code.py, so that only a generator imports them."""

    library: str  # A warm server imports this package ahead of time.
    preload: str  # This function does that import.
    source_from: str  # This function takes a kernel's function and a Request, and returns C++.
    configs_from: str  # This function takes the same, and returns the configs of the kernel's autotuner.
    variables: Sequence[str]  # Its compiled code reads these, where no trace can see it. A last * stands for any end.
    env: Mapping[str, str]  # These are set before the import.
    run_file: str = ""  # If it is there, this function runs a script in a module's place: see server/functions.py.
    companion: str = ""  # Kernels' files mostly import this package too, and a second server has it for those that do.
    reuses_lowerings: bool = False
