"""The C++ that operators.hpp takes from CUDA's rules, so that those stand only in Python."""

from ...base.c_text import c_string
from .architectures import best_first
from .drivers import TOO_OLD_A_DRIVER


def prelude(archs: str) -> str:
    """`archs` are the target's, with commas between them."""
    pairs = (f"{{{c_string(arch.name)}, {gpu}}}" for arch in best_first(archs.split(",")) for gpu in arch.capabilities)
    runs = f"static const struct {{ const char *arch; int capability; }} orchestrator_runs[] = {{{', '.join(pairs)}}};"
    return f"{TOO_OLD_A_DRIVER}{runs}\n"
