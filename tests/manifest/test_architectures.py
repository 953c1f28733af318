"""`arch` as a list, and `target/arch` in a kernel's `targets`."""

import json

import pytest
from support.manifests import arguments_of, error_of, plans_of

GPU = {"toolchain": "cuda", "arch": ["sm_80", "sm_90a"]}


def manifest(project, kernel, **target):
    project.write("gen.py", "")
    return project.manifest({"k": {"script": "gen.py", "function": "make", **kernel}}, {"gpu": GPU | target})


def generated(path, *overrides):
    steps = arguments_of(plans_of(path, overrides)["gpu"], "codegen")
    return {step["subject"]: step["keywords"] for step in steps}


def test_a_list_of_one_is_the_plain_form(project):
    kernel = {"variants": {"n": [1, 2]}, "targets": {"gpu/sm_80": {"flags": ["-DA={arch}"]}}}
    listed, plain = (plans_of(manifest(project, kernel, arch=arch))["gpu"] for arch in (["sm_80"], "sm_80"))
    assert (listed["target"], listed["steps"]) == (plain["target"], plain["steps"])


def test_an_architectures_overrides_follow_the_targets(project):
    overrides = {"gpu/sm_90a": {"codegen_args": {"own": "{arch}"}}, "gpu": {"codegen_args": {"any": "{arch}"}}}
    path = manifest(project, {"targets": overrides})
    assert generated(path) == {"k for sm_80": {"any": "sm_80"}, "k for sm_90a": {"own": "sm_90a"}}
    assert generated(path, "gpu.arch=sm_90a") == {"k": {"own": "sm_90a"}}
    assert generated(path, "gpu.arch=[sm_86, sm_89]") == {f"k for sm_{n}": {"any": f"sm_{n}"} for n in (86, 89)}


def test_each_architecture_has_its_own_rows_chip_and_variables(project):
    project.write("sm_80.json", '[{"n": 2}, {"n": 3}]')
    project.write("sm_90a.json", '[{"n": 1}, {"n": 2}]')
    chip = {"memory": 8, "sm_80": {"cores": 108}, "sm_90a": {"cores": 132}}
    plan = plans_of(manifest(project, {"variants_from": "{arch}.json"}, chip=chip))["gpu"]
    variants = {each["key"]: list(each["archs"]) for each in plan["kernels"][0]["variants"]}
    assert list(variants.items()) == [("n1", ["sm_90a"]), ("n2", ["sm_80", "sm_90a"]), ("n3", ["sm_80"])]
    for step in arguments_of(plan, "codegen"):
        arch = step["subject"].rpartition(" ")[2]
        assert step["chip"] == {"memory": 8, **chip[arch], "arch": arch, "device": "cuda"}
        assert step["step_env"]["ORCHESTRATOR_ARCH"] == json.loads(step["lowering"])["target"]["arch"] == arch


def hopper(**keys):
    return {"targets": {"gpu": None, "gpu/sm_90a": keys}}


@pytest.mark.parametrize(
    ("kernel", "target", "message"),
    [
        ({}, {"arch": []}, "`arch` must be an architecture, or a list of 1 to 32"),
        ({}, {"arch": ["sm_80", ["sm_90"]]}, "`arch` must be an architecture, or a list"),
        ({}, {"arch": ["sm_80", "sm_80"]}, "`arch` has sm_80 twice"),
        ({}, {"arch": ["sm_80", "sm90"]}, "'sm90' is not a CUDA architecture"),
        ({}, {"arch": "sm_80,sm_90"}, "or a list such as [sm_80, sm_90a]"),
        ({}, {"toolchain": "host"}, "a host target has one `arch`"),
        ({}, {"chip": {"sm_90": {"cores": 1}}}, "'sm_90', which is no `arch`; did you mean 'sm_90a'?"),
        ({"targets": ["gpu/sm_90"]}, {}, "has no architecture 'sm_90'; did you mean 'sm_90a'?"),
        (hopper(kernel_name="other"), {}, "`kernel_name` of 'k' differs between sm_80 and sm_90a"),
        (hopper(variants={"n": [1]}), {}, "only one has variants"),
        ({"symbol": "k_{arch}_call"}, {}, "k_sm_80_call for sm_80 and k_sm_90a_call for sm_90a"),
        ({"variants": {"n": [1]}, **hopper(variants={"m": [1]})}, {}, "the lookup of 'k' differs"),
        (
            {"variants": {"n": [1], "tile": [64]}, "dispatch": ["n"], **hopper(variants={"n": [1], "tile": [128]})},
            {},
            "cannot tell n1_tile64 (sm_80) from n1_tile128 (sm_90a)",
        ),
        (
            {"variants": {"n": [1]}, "variant_key": "only", **hopper(variants={"n": [2]})},
            {},
            "the variant key only as n=1 for sm_80 and n=2 for sm_90a",
        ),
    ],
)
def test_a_mistake(project, kernel, target, message):
    assert message in error_of(manifest(project, kernel, **target))
