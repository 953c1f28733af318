"""Makes each launch through Triton's JIT and through our entry, both with stand-in drivers, and compares the two."""

import collections
import ctypes
import io
import json
import os
import struct
from types import SimpleNamespace

import triton
from cases import cases, launch_with_the_jit
from elftools.elf.elffile import ELFFile
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import driver as nvidia

STREAM = 77
PACKED = {"u1": "?", "i1": "?", "i16": "h", "i32": "i", "i64": "q", "u64": "Q", "fp16": "e", "fp32": "f", "fp64": "d"}
C_TYPES = {"bool": ctypes.c_bool, "float": ctypes.c_float, "double": ctypes.c_double}
expected = collections.defaultdict(list)


def packed(kind, value):
    if kind == "bf16":
        return struct.pack("f", value)[2:]
    return struct.pack("Q", value.data_ptr()) if kind[0] == "*" else struct.pack(PACKED[kind], value)


def fill_map(address, swizzle, item_size, dtype, block, shape, strides, padding):
    in_bytes = [each * item_size for each in strides[-2::-1]]
    expected["map"].append([[address, swizzle, dtype, padding, 0], block[::-1], list(shape[::-1]), in_bytes])
    return struct.pack("Q120x", address)


def expanded(value, described):
    """Triton's own function says what a descriptor becomes. The types are those of its `expand_signature`."""
    further = [None] * (nvidia.make_tensordesc_arg.__code__.co_argcount - 2)
    first, *numbers = nvidia.make_tensordesc_arg(value, described, *further)
    yield first if described else packed("*", first)
    last = ["i32"] * len(value.shape) + ["i64"] * len(value.shape)
    kinds = ["u1" if type(each) is bool else "i64" for each in numbers[: -len(last)]] + last
    yield from map(packed, kinds, numbers)


def launcher(source, metadata):
    def launch(x, y, z, stream, image, _packed, _metadata, _enter, _leave, *arguments):
        maps, parameters = iter(metadata.tensordesc_meta or ()), []
        for kind, value in zip(source.signature.values(), arguments, strict=True):
            if kind != "constexpr":
                parameters += expanded(value, next(maps, None)) if "desc" in kind else [packed(kind, value)]
        scratch = x * y * z * metadata.num_ctas * metadata.global_scratch_size
        parameters += [struct.pack("Q", 4096 if scratch else 0), bytes(8)]
        expected.update(image=[image], name=[metadata.name], grid=[[x * metadata.num_ctas, y, z]], stream=[stream])
        expected.update(block=[[32 * metadata.num_warps, 1, 1]], shared=[metadata.shared])
        expected.update(parameter=list(map(list, parameters)))
        expected.update({"cluster": [[metadata.num_ctas, 1, 1]]} if metadata.num_ctas > 1 else {})
        expected.update({"overlaps": [True]} if metadata.launch_pdl else {})
        expected.update({"scratch": [[scratch, stream]], "freed": [stream]} if scratch else {})

    return launch


def driver_for(capability):
    utils = SimpleNamespace(
        load_binary=lambda _name, image, *_: (1, image, 0, 0, 1024),
        unload_module=lambda _: None,
        get_device_properties=lambda _: {"max_shared_mem": 227 << 10},
        fill_tma_descriptor=fill_map,
        fill_tma_descriptor_tiled=fill_map,
    )
    return SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
        get_current_device=lambda: capability,
        get_current_stream=lambda _: STREAM,
        launcher_cls=launcher,
        utils=utils,
    )


def call_ours(case, sizes=(), **changes):
    """Returns what the runtime saw, or else the entry's message."""
    library = ctypes.CDLL(f"./{case.target}.so", os.RTLD_LAZY)
    with open(f"generated/{case.target}/registry.json") as file:
        variants = json.load(file)["kernels"][case.kernel]["variants"]
    (variant,) = (each for each in variants if each["params"] == (case.params or {}))
    values = case.arguments | (case.sizes or {}) | {"stream": STREAM} | changes
    arguments = []
    for each in variant["signature"]["parameters"]:
        value = getattr(values[each["name"]], "base", values[each["name"]])
        kind = ctypes.c_void_p if "*" in each["type"] else C_TYPES.get(each["type"])
        kind = kind or getattr(ctypes, f"c_{each['type'][:-2]}")
        arguments.append(kind(value.data_ptr() if hasattr(value, "data_ptr") else value))
    library.expect(kept := (ctypes.c_int * (len(sizes) + 1))(*sizes))
    status, seen = library[variant["symbol"]](*arguments), collections.defaultdict(list)
    text = library[variant["last_error_symbol"] if status else "seen"]
    text.restype = ctypes.c_char_p
    del kept
    if status:
        assert not ctypes.cast(library["seen"], ctypes.CFUNCTYPE(ctypes.c_char_p))()
        return text().decode()
    for name, value in json.loads(f"[{text().decode()[:-1]}]"):
        seen[name].append(value)
    return seen


def instructions_of(cubin):
    (section,) = (each for each in ELFFile(io.BytesIO(cubin)).iter_sections() if each.name.startswith(".text"))
    return section.data()


def compare(case):
    triton.runtime.driver.set_active(driver_for({"gpu": 90, "old": 80}[case.target]))
    expected.clear()
    launch_with_the_jit(case)
    seen = call_ours(case, list(map(len, expected["parameter"])))
    assert not isinstance(seen, str), seen
    (address,) = seen["image"]
    header = ctypes.string_at(address, 64)
    tables = struct.unpack_from("QQ6xHHHH", header, 32)  # The file ends with the later of these two.
    size = max(tables[0] + tables[2] * tables[3], tables[1] + tables[4] * tables[5])
    seen["image"] = [ctypes.string_at(address, size)]
    if "PTXAS_OPTIONS" not in os.environ:  # The JIT's cubin then has line information too.
        seen["image"], expected["image"] = ([instructions_of(*each["image"])] for each in (seen, expected))
    allowed = seen.pop("allowed", [0])
    assert allowed >= seen["shared"] or seen["shared"] < [48 << 10]
    assert seen == expected, (
        case.kernel,
        [(k, seen[k], expected[k]) for k in {*seen, *expected} if seen[k] != expected[k]],
    )
    return seen


if __name__ == "__main__":
    every = list(cases("cpu"))
    launches = list(map(compare, every))
    print(len(launches), "launches,", len({each["image"][0] for each in launches}), "cubins")
    assert max(each["shared"] for each in launches) > [48 << 10]
    first = {case.kernel: case for case in reversed(every)}
    assert not call_ours(first["add"], n=0) and not call_ours(first["affine"], rows=0)
    wrong = [("add", {"x": 8}), ("add", {"n": -999}), ("affine", {"width": 17}), ("affine", {"rows": 2**31})]
    wrong += [("total", {"n": 17}), ("matmul", {"M": 64}), ("matmul", {"b_row": 16})]
    print(*(call_ours(first[kernel], **changes) for kernel, changes in wrong), sep="\n")
