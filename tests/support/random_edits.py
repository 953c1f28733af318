"""Random edits to a small project. After each, the incremental build must equal a clean one, byte for byte."""

import contextlib
import json
import os
import random
import shutil
import signal
import time

import yaml

from .project import relink

GENERATOR = """\
import argparse, importlib, json, os
import util
parser = argparse.ArgumentParser()
for option in ("--output", "--n", "--bias"):
    parser.add_argument(option, default="0")
args = parser.parse_args()
terms = [{number}, args.n, args.bias, util.VALUE, importlib.import_module("plug" + "in").VALUE]
terms += [json.load(open("data/tiles.json")), len(os.listdir("data/tables")), os.environ.get("TILE") or 0]
terms.append(os.path.basename(os.path.realpath("data/current")))
if os.path.exists("data/local.json"):
    terms.append(json.load(open("data/local.json")))
with open(args.output, "w") as file:
    file.write('#include "outer.h"\\ninline int helper() {{ return %s; }}\\n' % " + 3 * ".join(map(str, terms)))
    file.write('extern "C" int call({parameters}) {{ return helper() + OUTER * FLAG + TARGET_FLAG; }}\\n')
"""
FUNCTION = """\
from package import deep
def make(n=0, bias=0):
    return 'extern "C" int call() {{ return %s + %s * 7 + %s * 49 + {number}; }}' % (n, bias, deep.VALUE)
"""
# The files that hold one number, which an edit replaces with another of the same length.
FILES = {
    "gen.py": GENERATOR,
    "function.py": FUNCTION,
    "hand.cpp": '#include <cerrno>\n#include "outer.h"\n'
    'extern "C" int call({parameters}) {{ return EDOM + {number} + OUTER * FLAG; }}\n',
    "util.py": "import sizes\nVALUE = {number} + 100 * sizes.VALUE\n",
    "plugin.py": "VALUE = {number}\n",
    "lib/sizes.py": "from package import deep\nVALUE = {number} + 100 * deep.VALUE\n",
    "lib/package/deep.py": "VALUE = {number}\n",
    "data/tiles.json": "{number}\n",
    "include/outer.h": '#include "inner.h"\n#define OUTER ({number} + 100 * INNER)\n',
    "include/inner.h": "#define INNER {number}\n",
    "tuned.json": '[{{"n": 1}}, {{"n": {number}}}]\n',
}
# These come and go. The first three then stand before another file on a search path.
OPTIONAL_FILES = {
    "sizes.py": "VALUE = {number}\n",
    "outer.h": "#define OUTER {number}\n",
    "include/errno.h": "#define EDOM {number}\n",
    "data/local.json": "{number}\n",
    "data/tables/extra": "",
}
ORIGINS = [{"script": "gen.py"}, {"script": "function.py", "function": "make"}, {"source": "hand.cpp"}]
KEYS = ["add", "gemm", "norm", "rope", "scan", "topk"]


class Edits:
    """Each `edit_` method changes the project and each `upset_` method disturbs its build. All say what they did."""

    def __init__(self, project, seed, build_arguments):
        self.project = project
        self.random = random.Random(seed)
        self.build_arguments = list(build_arguments)
        self.target = {"toolchain": "host", "include_dirs": ["include"], "flags": ["-DTARGET_FLAG=1"], "batch": 3}
        self.top = {"library": "kernels"}
        self.kernels = {
            "add": self.kernel(ORIGINS[2]),
            "gemm": self.kernel(ORIGINS[0]) | {"variants": {"n": [1, 2, 3]}},
            "norm": self.kernel(ORIGINS[1]) | {"variants_from": "tuned.json"},
        }
        self.decks = {}
        for name in FILES:
            project.write(name, self.text(name))
        project.write("lib/package/__init__.py", "")
        project.write("data/tables/first", "")
        self.edit_link()
        self.save()

    def kernel(self, origin):
        return origin | {"flags": [f"-DFLAG={self.number()}"]}

    def number(self):
        """There are few, so that a file often returns to a content that it had before."""
        return self.random.randint(10, 13)

    def draw(self, deck, choices):
        """Every choice comes up once before any comes up again, so that a short run tries them all."""
        if not self.decks.get(deck):
            self.decks[deck] = self.random.sample(list(choices), len(choices))
        return self.decks[deck].pop()

    def perform(self, prefix):
        names = [name for name in dir(self) if name.startswith(prefix)]
        weighted = names + [name for name in names if name in ("edit_file", "edit_file_in_disguise")] * 3
        return getattr(self, self.draw(prefix, weighted))()

    def text(self, name, parameters=""):
        return (FILES | OPTIONAL_FILES)[name].format(number=self.number(), parameters=parameters)

    def other_text(self, name):
        while (text := self.text(name)) == (self.project.root / name).read_text():
            pass
        return text

    def save(self):
        document = {"version": 1, **self.top, "python_path": ["lib"], "targets": {"cpu": self.target}}
        self.project.write("kernels.yaml", yaml.safe_dump(document | {"kernels": self.kernels}, sort_keys=False))

    def any_kernel(self, generated=False):
        keys = [key for key, kernel in self.kernels.items() if "script" in kernel or not generated]
        key = self.random.choice(keys or list(self.kernels))
        return key, self.kernels[key]

    def free_key(self):
        return self.random.choice([key for key in KEYS if key not in self.kernels])

    def edit_file(self):
        name = self.draw("files", FILES)
        self.project.write(name, self.other_text(name))
        return f"edit {name}"

    def edit_file_in_disguise(self):
        name = self.draw("files", FILES)
        path, text = self.project.root / name, self.other_text(name)
        before, age = path.stat(), self.random.choice([0, 86_400 * 10**9])
        written = self.project.write(self.random.choice([name, "replacement"]), text)
        os.utime(written, ns=(before.st_atime_ns, before.st_mtime_ns - age))
        written.replace(path)
        return f"edit {name}, with {'an older' if age else 'the same'} time stamp"

    def edit_comment(self):
        name = self.random.choice([name for name in FILES if not name.endswith(".json")])
        with open(self.project.root / name, "a") as file:
            file.write("# a comment\n" if name.endswith(".py") else "// a comment\n")
        return f"add a comment to {name}"

    def edit_signature(self):
        name = self.random.choice(["gen.py", "hand.cpp"])
        self.project.write(name, self.text(name, self.random.choice(["float *x", "int m, const char *x"])))
        return f"change the signature in {name}"

    def edit_optional_file(self):
        name = self.draw("optional", OPTIONAL_FILES)
        if (self.project.root / name).exists():
            (self.project.root / name).unlink()
            return f"delete {name}"
        self.project.write(name, self.text(name))
        return f"create {name}"

    def edit_used_files(self):
        user, helper, line, text = self.random.choice(
            [
                ("plugin.py", "extra.py", "from extra import VALUE\n", "VALUE = 7\n"),
                ("include/inner.h", "include/extra.h", '#include "extra.h"\n', "#undef INNER\n#define INNER 7\n"),
            ]
        )
        if (self.project.root / helper).exists():
            self.project.write(user, self.text(user))
            (self.project.root / helper).unlink()
            return f"stop using {helper}, and delete it"
        self.project.write(helper, text)
        self.project.write(user, self.text(user) + line)
        return f"start using {helper}"

    def edit_link(self):
        link = self.project.root / "data/current"
        relink(link, str(self.number()))
        return f"point data/current to {link.readlink()}"

    def edit_variable(self):
        value = self.random.choice([v for v in (None, "", "4", "5") if v != self.project.env.get("TILE")])
        self.project.env |= {"TILE": value, "UNRELATED": self.number()}
        return f"set TILE to {value!r}"

    def edit_arguments(self):
        key, kernel = self.any_kernel(generated=True)
        kernel |= {"codegen_args": {"bias": self.number()}} if "script" in kernel else {}
        return f"change the arguments of {key}"

    def edit_kernel_flags(self):
        key, kernel = self.any_kernel()
        is_family = "variants" in kernel or "variants_from" in kernel
        kernel["flags"] = [f"-DFLAG={self.random.choice([self.number(), *['{n}'] * is_family])}"]
        return f"set the flags of {key} to {kernel['flags']}"

    def edit_target(self):
        change = self.random.choice(
            [
                {"flags": [f"-DTARGET_FLAG={self.number()}", self.random.choice(["-O0", "-O2"])]},
                {"batch": self.random.choice([2, 3, 8])},
                {"symbol_prefix": self.random.choice(["", "cpu_"])},
                {"env": self.random.choice([{}, {"TILE": "${TILE:-9}"}])},
            ]
        )
        self.target |= change
        return f"set the target's {change}"

    def edit_variants(self):
        key, kernel = self.any_kernel()
        values = self.random.sample(range(1, 6), self.random.choice([0, 1, 2, 3, 4]))
        for old in ("variants", "variants_from"):
            kernel.pop(old, None)
        kernel |= {"variants": {"n": values}} if values else self.kernel({})
        if len(values) == 1 and self.random.random() < 0.5:
            kernel["variants_from"] = "tuned.json"
        return f"give {key} the variants {values}"

    def edit_set_of_kernels(self):
        if len(self.kernels) > self.random.choice([2, 3]):
            key, _ = self.any_kernel()
            del self.kernels[key]
            return f"remove {key}"
        used = [kernel.get("script") or kernel["source"] for kernel in self.kernels.values()]
        unused = [origin for origin in ORIGINS if next(iter(origin.values())) not in used]
        key = self.free_key()
        self.kernels[key] = self.kernel(self.random.choice(unused or ORIGINS)) | {"variants": {"n": [1, 2]}}
        return f"add {key}"

    def edit_key(self):
        (old, _), new = self.any_kernel(), self.free_key()
        self.kernels[new] = self.kernels.pop(old)
        return f"rename {old} to {new}"

    def edit_names(self):
        key, kernel = self.any_kernel()
        kernel["kernel_name"] = f"named{self.random.getrandbits(32)}"
        kernel["defines"] = {f"SIZE_OF_{kernel['kernel_name']}": self.number()}
        self.top["library"] = self.random.choice(["kernels", "other"])
        return f"change the kernel_name and defines of {key}, and call the library {self.top['library']}"

    def edit_order(self):
        self.kernels = dict(self.random.sample(list(self.kernels.items()), len(self.kernels)))
        return "reorder the manifest"

    def made_file(self):
        files = sorted(path for path in self.project.generated.glob("cpu/**/*") if path.is_file())
        return self.random.choice([path for path in files if path.suffix != ".log"] or [self.project.generated / "x"])

    def upset_deleted_output(self):
        path = self.made_file()
        path.unlink(missing_ok=True)
        return f"delete {path.name}"

    def upset_damaged_output(self):
        if (path := self.made_file()).exists():
            path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        return f"cut {path.name} short"

    def upset_partial_build(self):
        stage = self.random.choice(["codegen", "rename", "compile"])
        arguments = self.random.choice([[self.any_kernel()[0]], ["--until", stage]])
        self.project.build(*arguments, *self.build_arguments)
        return f"build {' '.join(arguments)}"

    def upset_failed_build(self):
        path = self.project.root / self.random.choice(["lib/package/deep.py", "include/inner.h", "kernels.yaml"])
        text = path.read_text()
        path.write_text(text + "broken: [ on purpose\n")
        self.project.build(*self.random.choice([[], ["-k"]]), *self.build_arguments, status=None)
        path.write_text(text)
        return f"break {path.name}, build, and mend it"

    def upset_killed_build(self):
        lines, pause = self.random.choice([0, 1, 1, 2, 3, 5]), self.random.random() * 0.1
        kill = self.random.choice([os.kill, os.killpg])
        with self.project.start("build", *self.build_arguments) as build:
            for _ in range(lines):
                build.stdout.readline()
            time.sleep(pause if lines else 5 * pause)
            with contextlib.suppress(ProcessLookupError):
                kill(build.pid, signal.SIGKILL)
        return f"{kill.__name__} a build after {lines} steps"

    upset_killed_build_again = upset_killed_build


def outputs_in(build):
    """Every file but the build's own state. Lists hold absolute paths, so the folder's name is taken out."""
    files = {}
    for path in build.rglob("*"):
        if not (name := str(path.relative_to(build))).startswith("."):
            content = path.read_bytes() if path.is_file() else b"a folder"
            is_binary = path.suffix in (".a", ".o")
            files[name] = content if is_binary else content.replace(os.fsencode(build), b"BUILD")
    return files


def differences(project):
    clean = project.root.parent / f"{project.root.name}-clean"
    shutil.rmtree(clean, ignore_errors=True)
    # Stale bytecode would mislead both builds alike.
    hidden = {cache: cache.rename(cache.with_name("hidden")) for cache in list(project.root.rglob("__pycache__"))}
    project.build("-B", clean)
    for cache, away in hidden.items():
        shutil.rmtree(cache, ignore_errors=True)
        away.rename(cache)
    ours, theirs = outputs_in(project.generated), outputs_in(clean)
    assert "cpu/registry.json" in theirs
    return {
        name: "is missing" if name not in ours else "is left over" if name not in theirs else "differs"
        for name in sorted(ours | theirs)
        if ours.get(name) != theirs.get(name)
    }


def run_random_edits(project, seed, edits, build_arguments=()):
    """Fills an empty project and edits it. `build_arguments` go to the incremental builds. Returns what was done."""
    world = Edits(project, seed, build_arguments)
    history = []
    project.build(*build_arguments)
    for number in range(1, edits + 1):
        done = [world.perform("edit_")]
        world.save()
        if world.random.random() < 0.4:
            done.append(world.perform("upset_"))
            if world.random.random() < 0.4:
                done.append(world.perform("edit_"))
                world.save()
        history.append(f"{number}: {'; '.join(done)}")
        result = project.build(*build_arguments, status=None)
        wrong = result.err if result.status else differences(project)
        report = [f"seed {seed}, in {project.root}:", *history[-8:], result.out, json.dumps(wrong, indent=1)]
        assert not result.status and not wrong, "\n".join(report)
    return history
