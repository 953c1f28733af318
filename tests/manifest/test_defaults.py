"""`defaults`, and what a wrapper may expect of symbols, keys and their order."""

import json

import pytest
from support.manifests import HEAD, arguments_of, error_of, one_kernel, plans_of


def planned(project, text):
    project.write("gen.py", "")
    plan = plans_of(project.write("kernels.yaml", text))["cpu"]
    return plan, {kernel["key"]: kernel for kernel in plan["kernels"]}


DEFAULTS = """\
defaults:
  module: engine.{kernel}
  function: "{Kernel}Kernel.generate"
  codegen_args: {name: "{kernel}", size: "{n}"}
  variants: {n: [1]}
  timeout: 5
  defines: {"HAS_{KERNEL}": 1, "{KERNEL}_FAST": 1}
kernels:
  rms_norm:
  own:
    script: gen.py
    codegen_args: {name: "{x}"}
    variants: {x: [2], n: [3]}
    timeout: null
    defines: {OWN_FAST: null, EXTRA: "{kernel}"}
"""


def test_a_kernel_starts_from_the_defaults(project):
    plan, kernels = planned(project, HEAD + DEFAULTS)
    own, plain = arguments_of(plan, "codegen")
    assert (plain["module"], plain["function"], plain["timeout"]) == ("engine.rms_norm", "RmsNormKernel.generate", 5)
    assert plain["keywords"] == {"name": "rms_norm", "size": 1}
    assert kernels["rms_norm"]["defines"] == {"HAS_RMS_NORM": "1", "RMS_NORM_FAST": "1"}
    assert (own["module"], own["script"], own["timeout"]) == (None, "${project}/gen.py", None)
    assert own["keywords"] == {"name": 2, "size": 3}
    assert kernels["own"]["defines"] == {"EXTRA": "{kernel}", "HAS_OWN": "1"}


def test_variants_merge_and_a_dispatch_is_replaced(project):
    text = "defaults: {script: gen.py, variants: {n: [1, 2]}, dispatch: {n: exact}}\n"
    _, kernels = planned(project, HEAD + text + "kernels: {k: {variants: {m: [3]}, dispatch: {m: clamp, n: exact}}}")
    assert [variant["key"] for variant in kernels["k"]["variants"]] == ["n1_m3", "n2_m3"]
    assert [key["name"] for key in kernels["k"]["dispatch"]] == ["m", "n"]


FOR_TARGETS = """\
version: 1
targets: {a: {toolchain: host}, b: {toolchain: host}}
defaults:
  module: m
  targets:
    a: {function: for_a, codegen_args: {x: 1, y: 1}}
    b: {function: for_b}
kernels:
  usual:
  own: {function: mine, codegen_args: {y: 2}}
  listed: {targets: [b]}
  overridden: {function: mine, targets: {a: {function: mine_for_a}}}
"""


def test_a_kernels_own_key_wins_over_a_default_for_one_target(project):
    found = {
        (target, step["kernel"]): (step["function"], step["keywords"])
        for target, plan in plans_of(project.write("kernels.yaml", FOR_TARGETS)).items()
        for step in arguments_of(plan, "codegen")
    }
    assert found == {
        ("a", "usual"): ("for_a", {"x": 1, "y": 1}),
        ("b", "usual"): ("for_b", {}),
        ("a", "own"): ("mine", {"x": 1, "y": 2}),
        ("b", "own"): ("mine", {"y": 2}),
        ("b", "listed"): ("for_b", {}),
        ("a", "overridden"): ("mine_for_a", {"x": 1, "y": 1}),
    }


FOR_ARCHS = """\
version: 1
targets: {gpu: {toolchain: cuda, arch: [sm_80, sm_90a], compiler: absent-nvcc}}
defaults:
  module: m
  targets:
    gpu: {function: any}
    gpu/sm_90a: {function: hopper}
kernels:
  usual:
  whole: {targets: [gpu]}
  only: {targets: [gpu/sm_80]}
  own: {targets: {gpu: {function: mine}}}
"""


def test_defaults_for_a_target_and_for_its_architectures_both_hold(project):
    steps = arguments_of(plans_of(project.write("kernels.yaml", FOR_ARCHS))["gpu"], "codegen")
    found = {}
    for step in sorted(steps, key=lambda step: step["chip"]["arch"]):
        found.setdefault(step["kernel"], []).append(step["function"])
    assert found == {"usual": ["any", "hopper"], "whole": ["any", "hopper"], "only": ["any"], "own": ["mine", "mine"]}


def test_a_path_in_the_defaults_starts_at_their_file(project):
    project.write("ops/more.yaml", "kernels: {gen: }")
    plan, _ = planned(project, HEAD + 'defaults: {script: "{kernel}.py"}\ninclude: ops/more.yaml')
    assert arguments_of(plan, "codegen")[0]["script"] == "${project}/gen.py"


def test_a_mistake_in_the_defaults_is_told_once(project):
    text = HEAD + "defaults: {module: m, timeot: 5, warm: often}\nkernels: {a: , b: , c: }"
    error = error_of(project.write("kernels.yaml", text))
    assert error.count(": error: ") == 2 and "kernels.yaml:3:23: error: unknown key 'timeot' in `defaults`" in error


def test_symbols_and_order_are_the_manifests_to_choose(project):
    keys = 'variants: {n: [8, 2]}\nvariant_order: listed\nsymbol: "{target}_{kernel_name}__{variant_key}_{n}_call"'
    _, kernels = planned(project, one_kernel(keys))
    assert [variant["stem"] for variant in kernels["k"]["variants"]] == ["cpu_k__n8_8", "cpu_k__n2_2"]


def test_a_rows_keys_that_start_with_x_are_ignored(project):
    project.write("rows/cpu.json", json.dumps([{"n": 2, "x-count": 7}, {"x-seen": {"at": [1]}, "n": 1}, {"n": 2}]))
    plan, _ = planned(project, one_kernel("variants_from: rows/{target}.json"))
    assert [step["arguments"] for step in arguments_of(plan, "codegen")] == [["--n", "1"], ["--n", "2"]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("variants: {n: [1, 2]}\nsymbol: same_call", "the variants (n=1) and (n=2) both get the symbol same_call"),
        ("symbol: run", "`symbol` gives 'run'; it must start with a letter, and end with _call"),
        ("variants: {n: [1]}\nsymbol: k{m}_call", "`symbol` names no parameter 'm'"),
        ("variants_from: gen.py", "needs the name of the rows in that file, as in gen.py:ROWS"),
        ("dispatch_from: gen.py:FIELDS", "`dispatch_from` needs `variants` or `variants_from`"),
        ("variants: {n: [1]}\ndispatch: [n]\ndispatch_from: gen.py:F", "has both `dispatch` and `dispatch_from`"),
        ("templates: {../up.inc: gen.py}", "use letters, digits and _.-"),
        ("templates: {kernels.h: gen.py}", "the library's own header has the name kernels.h"),
        ("templates: {a: gen.py, a/b: gen.py}", "two templates make a/b"),
    ],
)
def test_a_mistake(project, keys, message):
    project.write("gen.py", "FIELDS = F = ['n']")
    assert message in error_of(project.write("kernels.yaml", one_kernel(keys)))
