"""The command line: arguments and presentation, no logic."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

from ..base.code import load
from ..base.errors import ManifestError, OrchestratorError
from ..base.files import describe_os_error
from .parser import make_parser


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # imports and plans make next to no garbage
    atexit.register(gc.freeze)  # Python's last collections would take a twentieth of a small build
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    try:
        words = list(sys.argv[1:] if arguments is None else arguments)
        parsed = make_parser(only="".join(words[:1])).parse_args(words)
        status = load(parsed.handler)(parsed)
        sys.stdout.flush()
        return int(status or 0)
    except OrchestratorError as error:
        print_error(error)
        return error.exit_status
    except KeyboardInterrupt:
        print("\ninterrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        print(f"error: {describe_os_error(error)}", file=sys.stderr)
        return 1


def print_error(error: OrchestratorError) -> None:
    sys.stdout.flush()
    print(error if isinstance(error, ManifestError) else f"error: {error}", file=sys.stderr)
