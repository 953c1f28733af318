"""`completion`: a shell's script, and the names that it asks for as the user types."""

import argparse
import os
from collections.abc import Iterator

from ...base.errors import OrchestratorError
from ...driver.workspace import open_workspace
from ..parser import make_parser

# The names are read as lines and never evaluated, since they come from whichever folder the user is in.
_HELPERS = {
    "bash": """\
_orchestrate_{kind}() {{
  local name
  orchestrate completion bash --names {kind} "${{COMP_WORDS[@]}}" 2>/dev/null | while read -r name; do
    [[ $name != "$1"* ]] || echo "$name"
  done
}}""",
    # By now $words has lost what stands before the command's name.
    "zsh": """\
_orchestrate_{kind}() {{
  compadd -- ${{(f)"$(orchestrate completion zsh --names {kind} ${{(Q)${{(z)BUFFER}}}} 2>/dev/null)"}}
}}""",
    "fish": """\
function _orchestrate_{kind}
  orchestrate completion fish --names {kind} (commandline -op) 2>/dev/null
end""",
}
_KINDS = ("kernels", "targets")


def run(parsed: argparse.Namespace) -> None:
    print("\n".join(_names(*parsed.names)) if parsed.names else _script(parsed.shell))


def _script(shell: str) -> str:
    import shtab

    parser = make_parser()
    by_placeholder = {"FILE": shtab.FILE, "MANIFEST": shtab.FILE, "DIR": shtab.DIRECTORY, "DIR|URL": shtab.DIRECTORY}
    for placeholder, kind in zip(("KERNEL", "TARGET"), _KINDS, strict=True):
        helper = f"_orchestrate_{kind}"
        by_placeholder[placeholder] = {"bash": helper, "zsh": helper, "fish": f"({helper})"}
    for action in _actions(parser):
        if action.metavar in by_placeholder:
            vars(action)["complete"] = by_placeholder[str(action.metavar)]
    helpers = "\n".join(_HELPERS[shell].format(kind=kind) for kind in _KINDS)
    return shtab.complete(parser, shell, preamble=helpers)  # type: ignore[arg-type,unused-ignore]


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _actions(command)


def _names(kind: str, *words: str) -> list[str]:
    """Takes the names from the manifest alone, so that pressing Tab runs no program that a manifest names."""
    from ...manifest.project import read_project
    from ...tracking.inputs import Observer, Prober

    typed = [word for word in words if word != "="]  # bash splits --manifest=x in three

    def values_of(*options: str) -> list[str]:
        apart = [word for before, word in zip(["", *typed], typed, strict=False) if before in options]
        return apart + [word.partition("=")[2] for word in typed if word.startswith(f"{options[-1]}=")]

    try:
        manifest = next(map(os.path.expanduser, reversed(values_of("-f", "--manifest"))), None)
        kernels = read_project(open_workspace(manifest).manifest, (), Observer(Prober(os.environ))).kernels
    except OrchestratorError:
        return []
    if kind == "targets":
        return list(kernels)
    targets = [name for name in values_of("-t", "--target") if name in kernels] or kernels
    return sorted({kernel.key for name in targets for kernel in kernels[name]})
