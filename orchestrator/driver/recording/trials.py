"""Runs a function as a build would, to learn which kernel the JIT would be asked for. Nothing is lowered."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ...base.roots import literal
from ...base.threads import Once
from ...generator.protocol import IDENTITY
from ...generator.tilelang.jit.identity import Identity
from ...manifest.keys import KernelSpec
from ...manifest.project import Project, TargetEntry
from ...plan.generators import generator_args, question_about
from ...plan.setting import TargetSetting
from ...steps.codegen.declarations import Ask, asking_here
from ...tracking.inputs import Prober

_MOST_SECONDS = 120.0


class Trial(NamedTuple):
    spec: KernelSpec  # It has the `module`, the `function` and the options.
    script: str | None
    folder: str  # The function runs here.
    keywords: dict[str, Any]
    python_path: list[str]  # These come after the project's.


# It gives the kernel's identity, or else says why there is none.
Try = Callable[[Project, TargetEntry, Trial], Identity | str]


@contextmanager
def trying(build: str) -> Iterator[Try]:
    """The function that it gives may be called from several threads, and runs each trial once."""
    settings, outcomes = Once[TargetSetting](), Once[Identity | str]()

    def run(ask: Ask, setting: TargetSetting, trial: Trial) -> Identity | str:
        if not setting.interpreter:
            return setting.missing_interpreter or ""
        args = generator_args(setting, literal, trial.spec, trial.folder)._replace(
            script=trial.script and literal(trial.script),
            module=trial.spec.module,
            function=trial.spec.function,
            keywords=trial.keywords,
            arg_types={name: kind for name, kind in trial.spec.arg_types.items() if kind != "dynamic"},
            pass_configs=dict(trial.spec.pass_configs),
            python_path=list(map(literal, dict.fromkeys([*setting.python_path, *trial.python_path]))),
            timeout=trial.spec.timeout or _MOST_SECONDS,
        )
        answer = ask(question_about(setting, IDENTITY, os.urandom(8).hex(), args, []))
        found = json.loads(answer.declared.text) if answer.declared else None
        return Identity(**found) if found else answer.cause or "it gives source text"

    with asking_here(Prober(dict(os.environ), build)) as ask:

        def attempt(project: Project, target: TargetEntry, trial: Trial) -> Identity | str:
            scope = target.scope or target.name
            setting = settings.get(scope, lambda: TargetSetting(project, target, build))
            return outcomes.get((scope, repr(trial)), lambda: run(ask, setting, trial))

        yield attempt
