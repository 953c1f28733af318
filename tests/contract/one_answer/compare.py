"""Builds random families in the current folder, and calls them in every way. Usage: compare.py CALLS SEED"""

import ast
import ctypes
import importlib
import json
import os
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
import yaml
from random_calls import Family, random_call
from torch._subclasses import FakeTensorMode

import orchestrator

REFUSED = "refused"


def outcome(call, errors):
    try:
        return call().tolist()
    except errors:
        return REFUSED


def message(call):
    try:
        call()
    except (RuntimeError, TypeError) as error:
        return str(error)
    return None


class Ways:
    """The ways to call one family."""

    def __init__(self, family, prefix):
        self.family, self.prefix = family, prefix
        self.function = getattr(importlib.import_module("random_ops"), family.name)
        self.operator = getattr(torch.ops.random_ops, family.name)
        self.jit = getattr(importlib.import_module("families"), family.name)
        self.find = getattr(ctypes.CDLL(str(prefix / "lib/libkernels.so")), f"{family.name}_find")
        registry = json.loads((prefix / "share/kernels/registry.json").read_text())
        self.dispatch = registry["kernels"][family.name]["dispatch"]
        self.find.restype = ctypes.c_void_p
        self.compiled = torch.compile(lambda a, k: self.function(*a, **k), fullgraph=True, backend="aot_eager")
        self.load = cache(lambda params: orchestrator.load(family.name, dict(params), prefix=prefix))

    def by_the_jit(self, row, values):
        run_time = {name: values[name] for name in ("x", "extra", "bias", "factor") if name in values}
        if self.family.is_eager:
            return self.jit(**run_time, **{key: value for key, value in row.items() if key != "n"})
        return self.jit(**row)(*run_time.values())

    def by_load(self, call, asked):
        """It is told what the tensors show, and works out the defaults itself."""
        params = {key: value for key, value in asked.items() if key in ("n", "dtype", "tokens", *call.values)}
        kernel = self.load(tuple(params.items()))
        # A value that chose a bucket is not the bucket's own, which a loaded kernel wants.
        values = call.values | ({"tokens": kernel.params["tokens"]} if "tokens" in call.values else {})
        keywords = {name: value for name, value in values.items() if name not in call.positional}
        return kernel(*(values[name] for name in call.positional), **keywords)

    def by_the_lookup(self, asked):
        keys = self.dispatch
        texts = {key["name"] for key in keys if key["type"] == "const char *"}
        if asked["clip"] is None and "clip" not in texts:
            return None  # C cannot ask for it.
        spelt = {name: "null" if value is None else value for name, value in asked.items()}
        return self.find(
            *(str(spelt[k["name"]]).encode() if k["name"] in texts else ctypes.c_int64(spelt[k["name"]]) for k in keys)
        )


def check(ways, call):
    """Returns what kind of call it was."""
    asked = call.asked()
    row = asked and ways.family.row_for(asked)
    is_right = bool(row) and call.is_right_for(row)
    expected = ways.by_the_jit(row, call.values).tolist() if is_right else REFUSED
    arguments, keywords = call.split()
    as_torch = (
        {"dtype": getattr(torch, str(call.values["dtype"]).removeprefix("torch."))} if "dtype" in call.values else {}
    )
    in_order, named = replace(call, values=call.values | as_torch).split()
    errors = (RuntimeError, TypeError)
    answers = {
        "function": outcome(lambda: ways.function(*arguments, **keywords), errors),
        "operator": outcome(lambda: ways.operator(*in_order, **named), errors),
        "compiled": outcome(lambda: ways.compiled(arguments, keywords), errors),
    }
    assert answers == dict.fromkeys(answers, expected), (answers, expected)
    said = message(lambda: ways.function(*arguments, **keywords))
    with FakeTensorMode() as mode:
        fakes = torch.utils._pytree.tree_map_only(torch.Tensor, mode.from_tensor, (arguments, keywords))
        assert message(lambda: ways.function(*fakes[0], **fakes[1])) == said, said
    if not asked:
        return "incomplete"
    assert ways.function.supports(*arguments, **keywords) == is_right
    assert ways.by_the_lookup(asked) == (ways.load(tuple(row.items())).address if row else None)
    assert outcome(lambda: ways.by_load(call, asked), orchestrator.OrchestratorError) == expected
    if row and call.fault in ("dtype", "width") and call.values["bias"] is not None:  # which this JIT checks itself
        assert outcome(lambda: ways.by_the_jit(row, call.values), (*errors, ValueError)) == REFUSED
    return "right" if is_right else "wrong" if row else "not built"


def build(families):
    sources = ["import tilelang", "import tilelang.language as T", *(each.source() for each in families)]
    Path("families.py").write_text("\n".join(sources))
    manifest = {"version": 1, "torch": {"namespace": "random_ops"}, "targets": {"cpu": {"toolchain": "host"}}}
    manifest["kernels"] = {each.name: each.manifest() for each in families}
    Path("kernels.yaml").write_text(yaml.safe_dump(manifest, sort_keys=False))
    for command in (["build"], ["install", "--prefix", "prefix"]):
        subprocess.run([sys.executable, "-m", "orchestrator", *command], check=True)
    ast.parse(Path("generated/cpu/python/random_ops/__init__.pyi").read_text())
    sys.path += [os.getcwd(), os.path.abspath("generated/cpu/python")]


def main(calls, seed):
    chance, kinds = random.Random(seed), Counter()
    families = [Family(f"k{number}", chance) for number in range(max(3, calls // 500))]
    build(families)
    os.environ["TILELANG_CACHE_DIR"] = os.path.abspath("jit-cache")
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = calls
    for family in families:
        torch._dynamo.reset()  # A call tries the guards of every graph so far.
        ways = Ways(family, Path("prefix").absolute())
        for _ in range(-(-calls // len(families))):
            call = random_call(family, chance)
            try:
                kinds[check(ways, call)] += 1
            except Exception as error:
                raise AssertionError(f"{family.source()}\n{family.manifest()}\n{call}") from error
    print(json.dumps(kinds))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
