"""The client's variables that travel to a worker. A pattern is a name, or a prefix and `*`."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..portable import Checkout
from ..secrets import looks_secret


def pattern_of(question: str) -> str | None:
    """None unless it asks for variables that may travel; the whole environment may not."""
    kind, _, subject = question.partition(":")
    return {"env": subject, "envs": f"{subject}*"}.get(kind) if subject else None


class Packed(NamedTuple):
    patterns: list[str]
    values: dict[str, str]
    kept: list[str]  # the names of secrets, for which a worker keeps its own values


def pack(patterns: Collection[str], checkout: Checkout) -> Packed:
    chosen = {name: value for name, value in checkout.prober.environ.items() if _matches(name, patterns)}
    secret = [name for name, value in chosen.items() if looks_secret(name, value)]
    return Packed(sorted(patterns), {n: checkout.mask(value) for n, value in chosen.items() if n not in secret}, secret)


def unpack(packed: Packed, environ: Mapping[str, str], checkout: Checkout) -> dict[str, str]:
    """The worker's own variables, with the client's in place of those that travelled."""
    own = {name: value for name, value in environ.items() if name in packed.kept or not _matches(name, packed.patterns)}
    return own | {name: checkout.unmask(value) for name, value in packed.values.items()}


def _matches(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(each.endswith("*") and name.startswith(each[:-1]) for each in patterns)
