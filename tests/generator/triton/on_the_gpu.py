"""Makes each launch through Triton's JIT, `load`, the operator and a captured graph, and compares the bytes."""

import torch
import triton
import tritons
from cases import cases, launch_with_the_jit

import orchestrator

triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))


def tensors_of(case):
    found = {name: getattr(each, "base", each) for name, each in case.arguments.items()}
    return {name: each for name, each in found.items() if isinstance(each, torch.Tensor)}


def call(function, case, **further):
    """It passes what our kernels cannot work out. Returns the tensors afterwards."""
    shown = {"add": ["n", "out"], "affine": ["width"], "matmul": "c M N K b_row b_column".split()}.get(case.kernel, [])
    left_out = [*shown, "BLOCK", "KIND", "num_warps", "num_ctas", "launch_pdl", "eps"]
    given = {name: each for name, each in (case.arguments | tensors_of(case)).items() if name not in left_out}
    result = function(**given, **(case.sizes if case.kernel == "overlapping" else {}), **further)
    return tensors_of(case) | ({} if result is None else {"out" if case.kernel == "add" else "c": result})


def through_load(case):
    return call(orchestrator.load(case.kernel, case.params, target="gpu"), case)


def through_the_operator(case):
    return call(getattr(tritons, case.kernel), case, **(case.params if case.kernel == "total" else {}))


def through_a_graph(case):
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        tensors = through_the_operator(case)
    graph.replay()
    return tensors


ways = [through_a_graph, through_load, through_the_operator]
for number, (theirs, *ours) in enumerate(zip(*(cases("cuda") for _ in range(4)), strict=True), 1):
    launch_with_the_jit(theirs)
    for way, case in zip(ways, ours, strict=True):
        if way is not through_load and case.kernel == "scalars":
            continue  # An operator's integers have 63 bits.
        for name, tensor in way(case).items():
            wanted = tensors_of(theirs)[name]
            assert torch.equal(*(each.contiguous().view(torch.uint8) for each in (tensor, wanted))), (way, case, name)
    print(number)
x = torch.randn(1000, device="cuda")
assert torch.equal(torch.compile(lambda x: tritons.add(x + 1, x), fullgraph=True)(x), (x + 1) * 2 + x)
