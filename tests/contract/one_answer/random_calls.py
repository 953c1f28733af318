"""Random families of TileLang kernels, random calls of them, and what the manual says that each call asks for."""

import itertools
from dataclasses import dataclass, field

import torch

# Each is a size as TileLang's function writes it, and also Python that gives its value.
EXPRESSIONS = ["m", "m * 2 + 1", "(m & 3) + 1", "m // 2 + 1", "(m + 5) % 3 + 1"]
# `limit` has the values of `n`, so that the two are often equal by chance.
BUILT = {"n": [2, 4, 8], "limit": [2, 4, 8], "dtype": ["float32", "float64"], "with_bias": [False, True]}
BUILT |= {"tokens": [2, 4, 6], "clip": [None, 3, 5]}
FAULTS = ["dtype", "width", "length", "rank", "strides", "none", "keyword"]
_BODY = """\
with T.Kernel(m) as i:
    for j in T.serial(n):
        y[i, j] = x[i, j] * factor + (limit + 16 * tokens + 256 * (clip or 0)) + extra[0]
        if with_bias:
            y[i, j] += bias[j]
"""


def _indented(text, depth):
    return "".join(f"{'    ' * depth}{line}\n" for line in text.splitlines())


class Family:
    def __init__(self, name, chance):
        self.name, self.is_eager, self.expression = name, chance.random() < 0.5, chance.choice(EXPRESSIONS)
        self.mode = chance.choice(["exact", "at_least", "at_most", "clamp"])
        self.factor = chance.choice([None, 2.0]) if self.is_eager else None
        some = {key: chance.sample(values, chance.randint(1, 2)) for key, values in BUILT.items()}
        rows = [dict(zip(some, values, strict=True)) for values in itertools.product(*some.values())]
        self.rows = chance.sample(rows, min(len(rows), 4))
        self.defaults = {key: chance.choice(some[key] * 3 + BUILT[key]) for key in BUILT if chance.random() < 0.5}
        compiled_in = [key for key in BUILT if key != "n" or not self.is_eager]
        if self.is_eager:
            self.defaults.pop("n", None)
            self.defaults |= {"factor": self.factor} if self.factor else {}
        self.order = [*compiled_in, *["x", "extra", "bias", "factor"] * self.is_eager]
        chance.shuffle(self.order)
        while self.is_eager and self.order.index("extra") < self.order.index(
            "x"
        ):  # TileLang must meet `m` by itself first.
            chance.shuffle(self.order)
        self.order.sort(key=self.defaults.__contains__)

    def source(self):
        declared = ", ".join(
            name + ": T.float32" * (name == "factor") + f" = {self.defaults.get(name)!r}" * (name in self.defaults)
            for name in self.order
        )
        tensors = ["x: T.Tensor((m, n), dtype)", f"extra: T.Tensor(({self.expression},), dtype)"]
        tensors.append("bias: T.Tensor((n,), dtype)")
        options = "target='c', target_host='c', execution_backend='cython'" + ", out_idx=[-1]" * (not self.is_eager)
        start = f"@tilelang.jit({options})\ndef {self.name}({declared}):\n    m = T.dynamic('m')\n"
        if self.is_eager:
            lines = ["n = T.const('n')", *tensors, "y = T.empty((m, n), dtype)", _BODY, "return y"]
            return start + _indented("\n".join(lines), 1)
        inner = f"@T.prim_func\ndef main({', '.join(tensors)}, factor: T.float32, y: T.Tensor((m, n), dtype)):\n"
        return start + _indented(f"{inner}{_indented(_BODY, 1)}return main", 1)

    def manifest(self):
        dispatch = dict.fromkeys(BUILT, "exact") | {"tokens": self.mode}
        keys = {"variants": [{key: [value] for key, value in row.items()} for row in self.rows], "dispatch": dispatch}
        return {"script": "families.py", "function": self.name, **keys, "read_from": {"tokens": "x.shape[0]"}}

    def serves(self, built, tokens):
        return {"exact": built == tokens, "at_least": built >= tokens, "at_most": built <= tokens}.get(self.mode, True)

    def row_for(self, asked):
        """Returns the row that serves, by a search of all."""
        rows = [row for row in self.rows if all(row[key] == asked[key] for key in BUILT if key != "tokens")]
        rows = [row for row in rows if self.serves(row["tokens"], asked["tokens"])]
        above = [row for row in rows if row["tokens"] >= asked["tokens"]]
        return min(above or rows, key=lambda row: abs(row["tokens"] - asked["tokens"]), default=None)


@dataclass
class Call:
    family: Family
    values: dict  # the run-time arguments, and those of the other parameters that it passes
    fault: str
    positional: list = field(default_factory=list)  # the names of those that it passes by position

    def split(self):
        """Returns its arguments and keywords."""
        keywords = {name: value for name, value in self.values.items() if name not in self.positional}
        return [self.values[name] for name in self.positional], keywords

    def asked(self):
        """Returns each parameter's value by the manual's rule, or None if one has to be given."""
        x, asked = self.values["x"], {}
        shown = {"n": x.shape[-1], "tokens": x.shape[0], "dtype": str(x.dtype).removeprefix("torch.")}
        for key in BUILT:
            built = {row[key] for row in self.family.rows}
            single = {key: built.pop()} if len(built) == 1 else {}
            known = single | self.family.defaults | shown | self.values
            if key not in known:
                return None
            asked[key] = str(known[key]).removeprefix("torch.") if key == "dtype" else known[key]
        return asked

    def is_right_for(self, row):
        """Whether the tensors are what that row takes."""
        x, extra, bias = (self.values[name] for name in ("x", "extra", "bias"))
        if x.ndim != 2 or not self.family.serves(row["tokens"], len(x)) or (bias is None and row["with_bias"]):
            return False
        shapes = [(len(x), row["n"]), (eval(self.family.expression, {"m": len(x)}),), (row["n"],)]
        given = [pair for pair in zip((x, extra, bias), shapes, strict=True) if pair[0] is not None]
        dtype = getattr(torch, row["dtype"])
        return all(each.shape == shape and each.dtype == dtype and each.is_contiguous() for each, shape in given)


def random_call(family, chance):
    row, fault = chance.choice(family.rows), chance.choice(FAULTS) if chance.random() < 0.3 else ""
    m = row["tokens"] if chance.random() < 0.5 else chance.randint(1, 7)

    def tensor(*shape, dtype=row["dtype"]):
        numbers = [float(chance.randint(-9, 9)) for _ in range(torch.Size(shape).numel())]
        return torch.tensor(numbers, dtype=getattr(torch, dtype)).reshape(shape)

    n, length = row["n"], eval(family.expression, {"m": m})
    values = {"x": tensor(m, n), "extra": tensor(length), "bias": tensor(n)}
    values |= {"bias": None} if fault == "none" or (not row["with_bias"] and chance.random() < 0.5) else {}
    values |= {} if family.factor and chance.random() < 0.5 else {"factor": chance.choice([0.5, 3.0])}
    values |= {key: value for key, value in row.items() if chance.random() < (0.3 if key in ("n", "tokens") else 0.85)}
    if "dtype" in values and chance.random() < 0.5:
        values["dtype"] = getattr(torch, values["dtype"])
    key = chance.choice(list(BUILT))
    values |= {
        "dtype": {"extra": tensor(length, dtype="int32")},
        "width": {"bias": tensor(n + 1)},
        "length": {"extra": tensor(length + 1)},
        "rank": {"x": tensor(m, 1, n)},
        "strides": {"x": tensor(m, 2 * n)[:, ::2]},
        "keyword": {key: chance.choice(BUILT[key])},
    }.get(fault, {})
    in_order = family.order if family.is_eager else ["x", "extra", "bias", "factor"]
    possible = list(itertools.takewhile(values.__contains__, in_order))
    return Call(family, values, fault, possible[: chance.choice([len(possible), chance.randint(0, len(possible))])])
