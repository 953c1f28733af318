"""What a generator has to show of its run, beside its source."""

from __future__ import annotations

warnings: list[str] = []
ir: list[str] = []  # If a language leaves texts here, they are what `orchestrate show --ir` prints.
