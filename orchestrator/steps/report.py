"""How a failed step reads, under `orchestrate build` and under plain ninja alike."""

import re
import shlex
import textwrap

from ..base.files import STATE_FOLDER, read_json
from ..model.steps import Event, Step


def describe_failure(event: Event, build: str, step: Step) -> str:
    lines = [f"{step.label} failed: " + textwrap.indent(event.message.rstrip(), "  ").lstrip()]
    if event.log:
        lines.append(f"  full log: {event.log}")
    lines.append(f"  to repeat: {event.repeat or ninja_command(build, step)}")
    return "\n".join(lines)


def ninja_command(build: str, step: Step) -> str:
    ninja = (read_json(f"{build}/{STATE_FOLDER}/owner.json") or {}).get("ninja", "ninja")
    return shlex.join([ninja, "-C", build, step.outputs[0]])


def shell_line(step: Step, command: list[str], cwd: str, env: dict[str, str] | None = None) -> str:
    """Returns a command as a user could type it."""
    # The target's `env` stands as written, for the shell to expand: it may hold a secret.
    settings = [f"{name}={_quote_template(text)}" for name, text in step.env.items()]
    settings += [f"{name}={shlex.quote(value)}" for name, value in (env or {}).items()]
    return " ".join(["cd", shlex.quote(cwd), "&&", *settings, shlex.join(command)])


def _quote_template(text: str) -> str:
    parts = re.split(r"(\$\{\w+(?::-[\w./ -]*)?\})", text)
    return "".join(f'"{part}"' if index % 2 else shlex.quote(part) for index, part in enumerate(parts) if part) or "''"
