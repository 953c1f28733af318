"""The renamer, called as the rename step calls it."""

from orchestrator.steps.cxx.batching import reason_to_stay_alone
from orchestrator.steps.cxx.headers import names_in
from orchestrator.steps.cxx.outline import Outline
from orchestrator.steps.cxx.renamer import rename
from orchestrator.steps.cxx.signature import Types
from orchestrator.steps.cxx.tokens import tokenize


def renamed(text, entry="call", flags=(), **options):
    outline = Outline(tokenize(text))
    return rename(outline, entry, "k", Types([outline], list(flags)), **options)


def why_alone(text, header=""):
    headers = [Outline(tokenize(header))]
    return reason_to_stay_alone(Outline(tokenize(text)), headers, names_in(headers))
