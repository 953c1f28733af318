"""The client's variables that travel to a worker. A pattern is a name, or a prefix and `*`."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from ..steps.schema import Json
from .portable import Checkout
from .secrets import looks_secret


def pattern_of(question: str) -> str | None:
    """None unless it asks for variables that may travel; the whole environment may not."""
    kind, _, subject = question.partition(":")
    return {"env": subject, "envs": f"{subject}*"}.get(kind) if subject else None


def pack(patterns: Collection[str], checkout: Checkout) -> Json:
    chosen = {name: value for name, value in checkout.prober.environ.items() if _matches(name, patterns)}
    secret = [name for name, value in chosen.items() if looks_secret(name, value)]
    values = {name: checkout.mask(value) for name, value in chosen.items() if name not in secret}
    return {"patterns": sorted(patterns), "values": values, "kept": secret}


def unpack(packed: Json, environ: Mapping[str, str], checkout: Checkout) -> dict[str, str]:
    """The worker's own variables, with the client's in place of those that travelled."""
    own = {n: value for n, value in environ.items() if n in packed["kept"] or not _matches(n, packed["patterns"])}
    return own | {name: checkout.unmask(value) for name, value in packed["values"].items()}


def _matches(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(each.endswith("*") and name.startswith(each[:-1]) for each in patterns)
