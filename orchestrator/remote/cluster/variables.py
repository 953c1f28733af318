"""The client's variables that travel to a worker: those that the manifest or the toolchain names, less any secret.

A pattern is a name, or a prefix and `*`.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from ...base.roots import variables_in
from ...model.steps import Step
from ..portable import Checkout
from ..secrets import looks_secret


def pattern_of(question: str) -> str | None:
    """Returns None unless it asks for variables that may travel; the whole environment may not."""
    kind, _, subject = question.partition(":")
    return {"env": subject, "envs": f"{subject}*"}.get(kind) if subject else None


def named_by(step: Step) -> set[str]:
    return {*step.variables, *(name for text in step.env.values() for name in variables_in(text))}


def unset_among(questions: Iterable[str], checkout: Checkout) -> set[str]:
    """Returns the patterns that these questions ask for, and that no variable of the client's matches."""
    patterns = filter(None, map(pattern_of, questions))
    return {each for each in patterns if not any(_matches(name, [each]) for name in checkout.prober.environ)}


def why_it_stayed(pattern: str, checkout: Checkout) -> str:
    names = sorted(name for name in checkout.prober.environ if _matches(name, [pattern]))
    if pattern == "*" or not names:
        return f"they read {'all' if pattern == '*' else pattern} variables, which differ on a worker"
    if secret := next((name for name in names if looks_secret(name, checkout.prober.environ[name])), None):
        return f"they read the variable {secret}, and secrets do not travel"
    return f"they read the variable {names[0]}. To send it, put `{names[0]}: ${{{names[0]}}}` in the target's `env`"


class Packed(NamedTuple):
    patterns: list[str]
    values: dict[str, str]
    kept: list[str]  # the names of secrets, for which a worker keeps its own values


def pack(patterns: Collection[str], checkout: Checkout) -> Packed:
    chosen = {name: value for name, value in checkout.prober.environ.items() if _matches(name, patterns)}
    secret = [name for name, value in chosen.items() if looks_secret(name, value)]
    return Packed(sorted(patterns), {n: checkout.mask(value) for n, value in chosen.items() if n not in secret}, secret)


def unpack(packed: Packed, environ: Mapping[str, str], checkout: Checkout) -> dict[str, str]:
    """Returns the worker's own variables, with the client's in place of those that travelled."""
    own = {name: value for name, value in environ.items() if name in packed.kept or not _matches(name, packed.patterns)}
    return own | {name: checkout.unmask(value) for name, value in packed.values.items()}


def _matches(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(each.endswith("*") and name.startswith(each[:-1]) for each in patterns)
