"""compare.py DEVICE KERNEL...: calls each through TileLang's JIT and through `load`, into results.json."""

import contextlib
import json
import sys

import anywhere
import gpu
import tilelang
import torch

import orchestrator

device = sys.argv[1]


def through_the_jit(module, name):
    function = getattr(module, f"{name}_for_the_jit", getattr(module, name))
    arguments = getattr(module, "ARGUMENTS", {}).get(name)
    with tilelang.tvm.target.Target("c") if device == "cpu" else contextlib.nullcontext():
        made = function.compile(**arguments) if arguments else function()
    if isinstance(made, tilelang.JITKernel):
        return made
    options = {"target": "c", "target_host": "c", "execution_backend": "cython"} if device == "cpu" else {}
    return tilelang.compile(made, getattr(module, "OUTPUTS", {}).get(name), **options)


def outcome(kernel, given):
    """Whether it refused, and the bytes of every tensor afterwards."""
    arguments = [each.to(device, copy=True) if torch.is_tensor(each) else each for each in given]
    try:
        returned = kernel(*arguments)
    except (RuntimeError, orchestrator.LaunchError):
        return "refused"
    tensors = filter(torch.is_tensor, [*arguments, *(returned if isinstance(returned, list | tuple) else [returned])])
    return [[str(each.dtype), *each.shape, each.view(torch.uint8).cpu().numpy().tobytes().hex()] for each in tensors]


results = {}
for name in sys.argv[2:]:
    module = anywhere if name in anywhere.CALLS else gpu
    kernels = {"jit": through_the_jit(module, name), "ours": orchestrator.load(name, prefix="prefix")}
    results[name] = {who: [outcome(kernel, call) for call in module.CALLS[name]] for who, kernel in kernels.items()}
with open("results.json", "w") as file:
    json.dump(results, file)
