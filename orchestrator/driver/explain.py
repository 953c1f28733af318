"""What the next build would run, and why, in the user's words."""

import os
import re
from typing import NamedTuple

from ..base.files import display
from ..model.steps import CodegenArgs, RenameArgs, Step, TemplateArgs
from ..tracking.inputs import ABSENT, UNSETTLED
from ..tracking.records import Survey, argument_digests

NOT_BUILT = "it has not been built"
UNFINISHED = "its last run did not finish"
_ARGUMENTS = {
    **dict.fromkeys(["arguments", "keywords", "arg_types"], "its arguments"),
    **dict.fromkeys(["search", "library_search"], "its include folders"),
    **dict.fromkeys(["compiler", "compiler_identity", "compiler_env"], "the compiler"),
    **dict.fromkeys(["lowering", "step_env", "import_env", "adapter_settings"], "the target's toolchain or `arch`"),
    "launch": "its `grid`, `shapes` or parameters",
    "chip": "the target's `arch` or `chip`",
    "flags": "its flags",
    "interpreter": "the interpreter",
    "group": "the variants in its group",
    "kernel": "the family's variants or `dispatch`",
    "kernels": "the kernels in the manifest",
    "labels": "the library's objects",
    "stem": "its symbol",
    "env": "the target's `env`",
    "target": "the target's settings",
    "cwd": "the folder of its manifest",
    "python_path": "`python_path`",
    "after": "what it waits for",
    "tuned": "its tuning result",
    "code": "orchestrate itself",
}


class Verdict(NamedTuple):
    step: Step
    certain: bool  # if not, it runs only if a step before it gives a different output
    causes: list[str]


def explain(steps: list[Step], survey: Survey, project: str) -> list[Verdict]:
    """Covers only the steps that would or might run."""
    verdicts = []
    remade: dict[str, Step] = {}
    for step in steps:
        earlier = list({remade[path].id: remade[path] for path in step.inputs if path in remade}.values())
        pending = {f"file:{os.path.join(survey.store.build, path)}" for path in step.inputs if path in remade}
        causes = causes_of(step, survey, project, pending)
        if causes or earlier:
            others = f" or of {len(earlier) - 1} other step{'s' * (len(earlier) > 2)}" if len(earlier) > 1 else ""
            waits = [f"if the output of {earlier[0].title}{others} changes"] if earlier else []
            verdicts.append(Verdict(step, bool(causes), causes or waits))
            remade.update(dict.fromkeys(step.outputs, step))
    return verdicts


def causes_of(step: Step, survey: Survey, project: str, ignored: set[str] | None = None) -> list[str]:
    record = survey.store.read(step)
    if record is None:
        built_before = any(os.path.exists(os.path.join(survey.store.build, p)) for p in [step.log, *step.outputs])
        return [UNFINISHED if built_before else NOT_BUILT]
    causes = []
    if record.local != step.local:
        differing = [name for name, digest in argument_digests(step).items() if record.args.get(name) != digest]
        differing = ["code"] if "code" in differing else differing  # another release has other arguments
        causes += [f"{_ARGUMENTS.get(name, f'its `{name}`')} changed" for name in differing]
        causes = causes or ["the project, the build folder or a tool has moved"]
    for question, _ in survey.changed_outputs(record):
        what = "is missing" if survey.answer(question) == ABSENT else "was altered"
        causes.append(f"its output {display(question[5:], project)} {what}")
    made_by_others = {f"file:{os.path.join(survey.store.build, path)}" for path in step.inputs}
    for question, then in survey.changed_inputs(record):
        if question in (ignored or ()):
            continue
        if question in map("file:{}".format, map(survey.store.shared_path, record.shared)):
            causes.append("the record of what it read is missing or damaged")
        elif question in record.outputs:
            causes.append(f"{display(question[5:], project)} changed, which {step.kernel} both reads and writes")
        elif question in made_by_others:
            causes.append(f"{display(question[5:], project)} was made again, and differs")
        else:
            causes.append(_describe_change(step, question, then, survey.answer(question), project))
    return list(dict.fromkeys(causes))


def package_of(path: str) -> str | None:
    """Returns the installed package that a path belongs to."""
    match = re.match(r".*/(?:site|dist)-packages/([^/.-]+)", path)
    return match[1] if match else None


def origin_of(step: Step) -> str | None:
    """Returns the script or the source that the manifest names for it."""
    if isinstance(step.args, RenameArgs):
        return step.args.source
    if isinstance(step.args, TemplateArgs):
        return step.args.template
    return step.args.script if isinstance(step.args, CodegenArgs) else None


def use_of(step: Step, path: str) -> str:
    """Returns how a step came to read a file."""
    if path.endswith(re.sub(r"^\$\{\w+\}", "", origin_of(step) or "\0").replace("$$", "$")):
        return {"codegen": "the script of", "template": "a template of"}.get(step.kind, "the source of")
    if step.kind == "codegen":
        return "imported by" if path.endswith((".py", ".so")) else "read by"
    return "included by" if step.kind in ("rename", "compile") and not path.endswith(".json") else "read by"


def _describe_change(step: Step, question: str, then: str, now: str, project: str) -> str:
    kind, _, subject = question.partition(":")
    who = step.kernel or "the library"
    if kind == "unseen":
        return f"{who} {subject.partition(' ')[2]}, which cannot be traced, and has no `depends`"
    if kind == "env":
        what = "was unset" if now == ABSENT else "is now set" if then == ABSENT else "changed"
        return f"the variable {subject} {what}, read by {who}"
    if kind == "envs":
        return f"a {subject}* variable changed" if subject else f"a variable changed, and {who} reads them all"
    if kind == "which":
        return f"PATH now gives {'no' if now == ABSENT else 'another'} {subject}, run by {who}"
    if kind == "among":
        folder = subject.rpartition("/")[0]
        name = min(set(then.split("|")).symmetric_difference(now.split("|")) - {ABSENT})
        what = "now exists, and may hide a header of" if name in now.split("|") else "was deleted, included by"
        return f"{display(f'{folder}/{name}', project)} {what} {who}"
    # A distribution is looked for in either case, as in [nN][pP].
    if package := package_of(re.sub(r"\[(.)[^]]*\]", r"\1", subject) if kind == "glob" else subject):
        return f"the installed package {package} changed, used by {who}"
    name = display(subject, project)
    if kind == "dir":
        return f"the folder {name} has other files now, listed by {who}"
    if kind == "glob":
        return f"{name} matches other files now, listed by {who}"
    if kind == "link":
        return f"the link {name} leads elsewhere now, followed by {who}"
    if kind == "module":
        return f"a module {name} {'has gone' if now == ABSENT else 'has appeared'} where {who} imports from"
    if kind in ("mode", "status") and ABSENT not in (then, now):
        return f"{name} has other {'permissions' if kind == 'mode' else 'times'} now, looked at by {who}"
    if then == ABSENT:
        return f"{name} now exists, looked for by {who}"
    what = "was deleted" if now == ABSENT else "changed while the step ran" if then == UNSETTLED else "changed"
    return f"{name} {what}, {use_of(step, subject)} {who}"
