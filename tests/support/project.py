"""A tiny project on the disk, driven as a user would drive it."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import ninja
import yaml

ORCHESTRATE = [sys.executable, "-m", "orchestrator"]
NINJA = os.path.join(ninja.BIN_DIR, "ninja")

# A generator that needs no tilelang. `{body}` may set `value`, which the kernel then returns.
SCRIPT = """\
import argparse, os, sys
parser = argparse.ArgumentParser()
parser.add_argument("--output")
parser.add_argument("--n", type=int, default=0)
args, rest = parser.parse_known_args()
value = args.n
{body}
with open(args.output, "w") as file:
    file.write('extern "C" int call() {{ return %s; }}\\n' % (value,))
"""


def script(body=""):
    return SCRIPT.format(body=textwrap.dedent(body))


def source(expression, before=""):
    return f'{before}\nextern "C" int call() {{ return {expression}; }}\n'


def relink(link, destination):
    link.unlink(missing_ok=True)
    link.symlink_to(destination)


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def steps(self):
        """The steps that did something, sorted, as in `codegen add` or `compile gemm [n=1]`."""
        return sorted(re.findall(r"^\[\d+/\d+\] [\w-]+: (.*)$", self.out, re.MULTILINE))

    def ran(self, kind):
        return [step.partition(" ")[2] for step in self.steps if step.startswith(kind + " ")]


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.generated = self.root / "generated"
        self.env = {}  # for every command; None unsets

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def manifest(self, kernels, targets=None, **top):
        document = {"version": 1, **top, "targets": targets or {"cpu": {"toolchain": "host"}}, "kernels": kernels}
        return self.write("kernels.yaml", yaml.safe_dump(document, sort_keys=False).encode())

    def environment(self, env=None):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORCHESTRATOR_", "MAKE", "PYTEST_"))}
        merged = {**inherited, **self.env, **(env or {})}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def execute(self, command, status=0, env=None, cwd=None):
        """Runs any command and checks its exit status, unless `status` is None."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.root,
            env=self.environment(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
        )
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return Result(done.returncode, done.stdout, done.stderr)

    def run(self, *arguments, **options):
        result = self.execute([*ORCHESTRATE, *arguments], **options)
        assert not re.search(r'File ".*/orchestrator/(?!generator)|internal error', result.err), result.err
        return result

    def build(self, *arguments, **options):
        return self.run("build", *arguments, **options)

    def start(self, *arguments, env=None):
        """`orchestrate` in the background, in a process group of its own, as a shell would start it."""
        return subprocess.Popen(
            [*ORCHESTRATE, *arguments],
            cwd=self.root,
            env=self.environment(env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            # The tests may themselves run in the background, where Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def ninja(self, *arguments, **options):
        return self.execute([NINJA, "-C", self.generated, *arguments], **options)

    def registry(self, target="cpu"):
        return json.loads((self.generated / target / "registry.json").read_text())

    def exported(self, name, target="cpu"):
        return (self.generated / target / "lists" / f"{name}.txt").read_text().splitlines()

    def compile_commands(self):
        return json.loads((self.generated / "compile_commands.json").read_text())

    def archive(self, target="cpu"):
        return self.generated / target / self.registry(target)["archive"]

    def symbols(self, target="cpu"):
        """The archive's global, defined symbols."""
        listing = self.execute(["nm", "-g", "--defined-only", self.archive(target)]).out
        return sorted(re.findall(r"^[0-9a-f]+ \w (\S+)$", listing, re.MULTILINE))

    def link(self, text, target="cpu", flags=(), compiler="g++"):
        """Builds a C++ program from the exported lists alone, and returns its path."""
        main, program = self.write("_program/main.cpp", text), self.root / "_program" / "main"
        self.execute(
            [
                *(compiler, "-std=c++17", "-Wall", "-Werror", *flags, main, "-o", program),
                *(f"-I{folder}" for folder in self.exported("include_dirs", target)),
                *(f"-D{definition}" for definition in self.exported("definitions", target)),
                *self.exported("wrappers", target),
                self.archive(target),
                *self.exported("link_libraries", target),
            ]
        )
        return program

    def evaluate(self, *expressions, target="cpu"):
        """The values of C++ integer expressions over the built library."""
        prints = "".join(f'printf("%lld\\n", (long long)({expression}));' for expression in expressions)
        header = Path(self.registry(target)["header"]).name
        text = f'#include "{header}"\nextern "C" int printf(const char *, ...);\nint main() {{ {prints} }}\n'
        return [int(line) for line in self.execute([self.link(text, target)]).out.split()]

    def value(self, kernel):
        return self.evaluate(f"{kernel}_call()")[0]
