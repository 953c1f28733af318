"""The renamer, called as the rename step calls it."""

from orchestrator.backends.common.backend import vendor_names
from orchestrator.cxx.batching import reason_to_stay_alone
from orchestrator.cxx.includes import names_in
from orchestrator.cxx.outline import Outline
from orchestrator.cxx.renamer import rename
from orchestrator.cxx.signature import Types
from orchestrator.cxx.tokens import tokenize


def renamed(text, entry="call", flags=(), **options):
    outline = Outline(tokenize(text))
    return rename(outline, entry, "k", Types([outline], list(flags), vendor_names()), **options)


def why_alone(text, header=""):
    headers = [Outline(tokenize(header))]
    return reason_to_stay_alone(Outline(tokenize(text)), headers, names_in(headers))
