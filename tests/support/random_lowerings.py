"""Random edits to a script of TileLang kernels, whose lowerings a build may reuse. Each must equal a clean build's."""

import itertools
import random
import re
from typing import NamedTuple

HEAD = """\
import tilelang
import tilelang.language as T
"""
FUNCTION = """
def {key}():
    @T.prim_func
    def main({name}: T.Tensor((32,), "float32")):
        with T.Kernel(1, threads=32):
            {name}[T.get_thread_binding()] = {value}
    {meddling}
    return tilelang.compile(main, compile_flags=["-DFLAG={flag}"])
"""
# Each changes the source, by its number, and leaves the function as it is.
MEDDLING = [
    "tilelang.register_cuda_postproc(lambda code, _: code + '// {number}')",
    "old = tilelang.lower; tilelang.lower = lambda f, **k: old(f.with_attr('global_symbol', 'main{number}'), **k)",
    "tilelang.engine.param.CompiledArtifact.kernel_source = property(lambda _: '// {number}', lambda *_: None)",
]
TARGETS = {"gpu": {"toolchain": "cuda", "arch": "sm_80"}}


def reused(output):
    """The variants whose last lowering a `build -v` has reused."""
    return sorted(re.findall(r"codegen (.*)\n(?:  [^#].*\n)?  # .* lowering was reused", output))


class Function(NamedTuple):
    value: int = 0
    name: str = "x"
    flag: int = 0
    meddling: str = "pass"

    def text(self, key):
        return FUNCTION.format(key=key, **self._asdict())


def _edited(function, chance, meddling):
    """There are few values, so that a function often returns to what it was."""
    if function.meddling != "pass":
        again = re.sub(r"\d", lambda digit: str(1 - int(digit[0])), function.meddling)
        return function._replace(meddling=chance.choice([again, "pass"]))
    edits = [{"value": 1 - function.value}, {"name": "xy"[function.name == "x"]}, {"flag": 1 - function.flag}]
    if chance.random() < 0.5:
        return function._replace(meddling=next(meddling).format(number=0))
    return function._replace(**chance.choice(edits))


def run_random_lowerings(project, seed, rounds):
    """Under `--watch`, and with one clean build for all rounds, since each import of tilelang takes seconds."""
    chance, meddling = random.Random(seed), itertools.cycle(MEDDLING)
    functions = dict.fromkeys("abcd", Function())
    built, kept = [], {}

    def save(number):
        text = "# A further line.\n" * number + HEAD + "".join(each.text(key) for key, each in functions.items())
        project.write("next", text).replace(project.root / "family.py")

    save(0)
    project.manifest({key: {"script": "family.py", "function": key} for key in functions}, TARGETS)
    with project.start("build", "--watch", "--until", "codegen", "-v") as watch:
        try:
            for number in range(1, rounds + 1):
                output = "".join(itertools.takewhile(lambda line: "watching" not in line, watch.stdout))
                assert reused(output) == [key for key, each in functions.items() if kept.get(key) == each], output
                kept |= {key: each for key, each in functions.items() if each.meddling == "pass"}
                built += [(each, _lowered(project, key)) for key, each in functions.items()]
                if number < rounds:
                    functions |= {key: _edited(functions[key], chance, meddling) for key in chance.sample("abcd", 2)}
                    save(number)
        finally:
            watch.terminate()
    keys = {each: f"clean{number}" for number, each in enumerate(dict(built))}
    for each, key in keys.items():
        project.write(f"{key}.py", HEAD + each.text(key))
    project.manifest({key: {"script": f"{key}.py", "function": key} for key in keys.values()}, TARGETS)
    project.build("--until", "codegen")
    for each, source in built:
        assert source == _lowered(project, keys[each]), f"seed {seed}: {each}"
    return dict(built)


def _lowered(project, key):
    return (project.generated / f"gpu/kernels/{key}/{key}.lowered.cu").read_text()
