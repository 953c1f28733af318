"""What each key of the manifest does."""

import codecs
import json

import pytest
from support.manifests import HEAD, arguments_of, expanded, one_kernel, plans_of
from support.project import script, source

from orchestrator.base.errors import ManifestError
from orchestrator.model.values import scalar_of


@pytest.fixture
def plan(project):
    project.write("gen.py", script())
    project.write("hand.cpp", source(1))
    return lambda text, target="cpu", **options: plans_of(project.write("kernels.yaml", text), **options)[target]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, word) for word in ("no", "on", "yes", "Off", "12:30", "1_000", "2026-01-01", "0b1", "1e", "=")],
        *[("1e-6", 1e-6), ("1.10", 1.1), ("010", 10), ("0x10", 16), ("0o10", 8), ("-3", -3), (".5", 0.5)],
        *[("true", True), ("False", False), ("~", None), ("-.inf", float("-inf"))],
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    assert (scalar_of(text), type(scalar_of(text).value)) == ((value, text), type(value))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (
            "codegen_args: [--mode, no, --id, 010, --version, 1.10, --at, 12:30]",
            ["--mode", "no", "--id", "010", "--version", "1.10", "--at", "12:30"],
        ),
        (
            "codegen_args: [True, null, '', '$(touch x); y', '${HOME}']",
            ["True", "null", "", "$(touch x); y", "${HOME}"],
        ),
        ("codegen_args: --head-dim 576 --name 'a b'", ["--head-dim", "576", "--name", "a b"]),
        (
            "codegen_args: {head_dim: 576, fast: true, slow: false, id: 010}",
            ["--head-dim", "576", "--fast", "--id", "010"],
        ),
        ("codegen_args: {shape: [2, 3], eps: -1e-6, low: -1}", ["--shape", "2", "3", "--eps=-1e-6", "--low", "-1"]),
        ("variants: {block_n: [64], id: [010]}", ["--block-n", "64", "--id", "010"]),
        ("variants: {n: [64], m: [2]}\ncodegen_args: ['--size={n}', {n}]", ["--size=64", "64", "--m", "2"]),
        ("variants: {n: [64]}\ncodegen_args: {n: 1}", ["--n", "64"]),
        (
            "codegen_args: ['{target}/{toolchain}/{arch}', '{other}', '{\"a\": 1}']",
            ["cpu/host/", "{other}", '{"a": 1}'],
        ),
    ],
)
def test_a_scripts_command_line(plan, keys, words):
    assert arguments_of(plan(one_kernel(keys)), "codegen")[0]["arguments"] == words


@pytest.mark.parametrize(
    ("keys", "positional", "named"),
    [
        ("codegen_args: {eps: 1e-6, mode: no, a-b: '1'}", [], {"eps": 1e-6, "mode": "no", "a_b": "1"}),
        ("codegen_args: [4, [1, 2]]\nvariants: {causal: [false]}", [4, [1, 2]], {"causal": False}),
        ("codegen_args: 4 f16", [4, "f16"], {}),
        ("codegen_args: {rows: {n}, name: 'n{n}'}\nvariants: {n: [8]}", [], {"rows": 8, "name": "n8"}),
    ],
)
def test_a_functions_arguments(plan, keys, positional, named):
    (codegen,) = arguments_of(plan(one_kernel("function: Maker.make\n" + keys)), "codegen")
    assert (codegen["function"], codegen["arguments"], codegen["keywords"]) == ("Maker.make", positional, named)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("variants: {width: [64, 8], scale: 2}", "width8_scale2 width64_scale2"),
        ("variants: {n: {from: 512, to: 1600, step: 512}}", "n512 n1024 n1536"),
        ("variants: {n: {from: 3, to: 1, step: -1}}", "n1 n2 n3"),
        ("variants: {x: {from: 0.1, to: 0.3, step: 0.1}}", "x0p1 x0p2 x0p3"),
        ("variants: [{n: [1, 2]}, {n: [2, 3]}]", "n1 n2 n3"),
        ("variants: {tile: [{m: 1, n: 2}, {n: 4, m: 3}], k: [5]}", "m1_n2_k5 m3_n4_k5"),
        ("variants: {s: [1.5, '1_5', -1, 1, 1e-6]}\narg_types: {s: any}", "sm1 s1em06 s1 s1p5 s1_5"),
        ("variants: {shape: [[2, 3]], fast: [true], name: [\u00e9]}", "shape2x3_fasttrue_nameu00e9"),
        ("variants: {n: [1, 2], m: [1, 2]}\nexclude: [{n: 1, m: 2.0}, {n: 2}, {n: 9}]", "n1_m1"),
        ("variants: {n: [1, 2, 3]}\nexclude: [{n: [1, 3]}]", "n2"),
        ("variants: {n: [1]}\nvariants_from: tuned.json", "n1 n7"),
        ("variants: {width: [64], scale: [0.5]}\nvariant_key: w{width}_s{scale}_{target}", "w64_s0p5_cpu"),
    ],
)
def test_a_familys_variants(plan, project, keys, expected):
    project.write("tuned.json", '[\n\t{"n":7},\n\t{"n":1}\n]')
    (kernel,) = plan(one_kernel(keys))["kernels"]
    assert kernel["family"]
    assert [variant["stem"] for variant in kernel["variants"]] == [f"k_{key}" for key in expected.split()]


def test_an_exclude_item_with_long_lists_leaves_out_all_that_it_matches(plan):
    wide = list(range(40, 1, -1))
    text = one_kernel(f"variants: {{a: [1, 2], b: [2], c: [2]}}\nexclude: [{{a: {wide}, b: {wide}, c: {wide}}}]")
    assert [variant["key"] for variant in plan(text)["kernels"][0]["variants"]] == ["a1_b2_c2"]


@pytest.mark.parametrize(
    ("dispatch", "expected"),
    [
        ("", [("n", "exact", "int64_t"), ("x", "exact", "double"), ("d", "exact", "const char *")]),
        ("dispatch: {x: at_most, n: clamp}", [("x", "at_most", "double"), ("n", "clamp", "int64_t")]),
        ("dispatch: [x, n: at_least]", [("x", "exact", "double"), ("n", "at_least", "int64_t")]),
    ],
)
def test_dispatch(plan, dispatch, expected):
    (kernel,) = plan(one_kernel("variants: {n: [1, 2], x: [1, 0.5], d: [f16]}\n" + dispatch))["kernels"]
    assert [tuple(key.values()) for key in kernel["dispatch"]] == expected


def test_default_and_chosen_names(plan):
    def names(text):
        (kernel,) = plan(text)["kernels"]
        return [kernel[key] for key in ("stem", "entry_macro", "find_macro", "cmake_name")]

    kernels = "kernels: {my-add: {source: hand.cpp}}\n"
    assert names(HEAD + kernels) == ["my_add", "KERNELS_MY_ADD_ENTRY", "KERNELS_MY_ADD_FIND", "my-add"]
    assert names(HEAD + kernels + "library: ops\nsymbol_prefix: a_")[:2] == ["a_my_add", "OPS_MY_ADD_ENTRY"]
    own_prefix = HEAD.replace("host", "host, symbol_prefix: b_")
    assert names(own_prefix + kernels + "macro_prefix: TL\nsymbol_prefix: a_")[:2] == ["b_my_add", "TL_MY_ADD_ENTRY"]
    chosen = one_kernel("kernel_name: rope\nentry_macro: ROPE\ncmake_name: tl_rope")
    assert names(chosen) == ["rope", "ROPE", "KERNELS_K_FIND", "tl_rope"]


def test_keys_reach_their_steps(plan, project):
    for name in ("w.cpp", "ref.py", "data/a.bin", "data/deep/b.bin", "t1.txt"):
        project.write(name, "")
    planned = plan(
        one_kernel("""
        entry: launch
        defines: {DIM: 010, NAME: a b}
        wrappers: w.cpp
        depends: [data, "t*.txt"]
        pass_configs: {tl.disable_tma_lower: true}
        timeout: 2.5
        warm: false
        check: ref.py:cases
        func_id: 3
        """)
    )
    (kernel,), (codegen,) = planned["kernels"], arguments_of(planned, "codegen")
    assert (kernel["defines"], kernel["wrappers"]) == ({"DIM": "010", "NAME": "a b"}, ["${project}/w.cpp"])
    assert kernel["check"].pop("path") == [str(project.root)] * 2
    assert (kernel["check"], kernel["func_id"]) == ({"file": str(project.root / "ref.py"), "function": "cases"}, 3)
    assert codegen["depends"] == [f"${{project}}/{name}" for name in ("data/a.bin", "data/deep/b.bin", "t1.txt")]
    assert (codegen["pass_configs"], codegen["timeout"], codegen["warm"]) == (
        {"tl.disable_tma_lower": True},
        2.5,
        False,
    )
    assert arguments_of(planned, "rename")[0]["entry"] == "launch"


def test_targets_choose_kernels_and_override_their_keys(plan):
    text = """
        version: 1
        targets: {cpu: {toolchain: host}, other: {toolchain: host}}
        kernels:
          all: {script: gen.py}
          listed: {script: gen.py, targets: [other]}
          none: {script: gen.py, targets: []}
          mixed:
            script: gen.py
            codegen_args: [--fast]
            kernel_name: kept
            variants: {n: [1]}
            targets: {cpu: {source: hand.cpp, variants: null}, other: }
        """
    cpu, other = plan(text), plan(text, "other")
    assert [(kernel["stem"], kernel["family"]) for kernel in cpu["kernels"]] == [("all", False), ("kept", False)]
    assert arguments_of(cpu, "rename")[1]["source"] == "${project}/hand.cpp"
    assert [codegen["arguments"] for codegen in arguments_of(other, "codegen")] == [[], [], ["--fast", "--n", "1"]]


def test_anchors_and_merges(plan):
    planned = plan(
        HEAD
        + "x-first: &first {script: gen.py, timeout: 1}\nx-second: &second {timeout: 2, warm: false}\n"
        + "kernels: {a: {<<: [*first, *second]}, b: {timeout: 3, <<: *first}}"
    )
    assert [(args["timeout"], args["warm"]) for args in arguments_of(planned, "codegen")] == [(1, False), (3, True)]


def test_paths_start_at_the_file_they_are_written_in(plan, project):
    project.write("ops/a/kernels.yaml", "python_path: lib\ninclude: ../shared.yaml\nkernels: {a: {script: gen.py}}")
    project.write("ops/b/kernels.yaml", "include: ../shared.yaml\nkernels: {b: {module: m, variants_from: t.yaml}}")
    project.write("ops/shared.yaml", "kernels: {c: {source: ../hand.cpp}}")
    project.write("ops/a/gen.py", "")
    project.write("ops/b/t.yaml", "- n: 1")
    planned = plan(HEAD + "include: [ops/*/kernels.yaml, '*.yaml']")
    a, b = arguments_of(planned, "codegen")
    assert [kernel["key"] for kernel in planned["kernels"]] == ["a", "b", "c"]
    assert (a["script"], a["cwd"], b["cwd"]) == ("${project}/ops/a/gen.py", "${project}/ops/a", "${project}/ops/b")
    assert b["python_path"] == ["${project}/ops/a/lib"]


def test_variables_expand_in_paths_and_only_for_targets_in_use(plan, project):
    project.write("else/gen.py", "")
    text = """
        version: 1
        targets: {cpu: {toolchain: host}, other: {toolchain: host}}
        kernels:
          k: {script: "${WHERE:-.}/gen.py", targets: [cpu]}
          j: {script: gen.py, variants_from: "${NOT_SET_ANYWHERE}/tuned.json", targets: [other]}
        """
    for value, path in [("", "gen.py"), ("else", "else/gen.py")]:
        planned = plan(text, targets=["cpu"], env={"WHERE": value})
        assert expanded(planned, arguments_of(planned, "codegen")[0]["script"]) == str(project.root / path)
    with pytest.raises(ManifestError, match="NOT_SET_ANYWHERE is not set"):
        plan(text)


@pytest.mark.cxx
def test_a_targets_keys_and_their_overrides(plan):
    text = one_kernel("variants: {n: [1, 2, 3]}\nflags: -DK=1").replace(
        "host}", "host, flags: ['-DT={target}'], include_dirs: inc, link_libraries: [m, lib/x.a], env: {A: 1}}"
    )
    planned = plan(text)
    (step,) = arguments_of(planned, "compile")
    assert [flag for flag in step["flags"] if flag.startswith(("-DT=", "-DK="))] == ["-DT=cpu", "-DK=1"]
    assert "-I${project}/inc" in step["flags"]
    assert planned["target"]["link_libraries"][:2] == ["-lm", "${project}/lib/x.a"]
    steps = arguments_of(plan(text, overrides=["cpu.batch=1", "cpu.env.B=2", "cpu.flags=[-O1]"]), "compile")
    assert (len(steps), steps[0]["env"]) == (3, {"A": "1", "B": "2"})
    assert "-O1" in steps[0]["flags"]
    assert "-DT=cpu" not in steps[0]["flags"]


@pytest.mark.cxx
def test_a_target_chooses_its_programs(plan, project):
    keys = {"compiler": "g++", "ar": "ar", "ld": "ld", "objcopy": "objcopy"}
    for key, program in keys.items():
        project.write(f"bin/{key}", f'#!/bin/sh\nexec {program} "$@"\n').chmod(0o755)
    roots = plan(one_kernel(""), overrides=[f"cpu.{key}=${{BIN:-bin}}/{key}" for key in keys])["roots"]
    assert {key: roots[key] for key in keys} == {key: str(project.root / "bin" / key) for key in keys}


@pytest.mark.cxx
def test_what_a_script_sees(project):
    project.write("lib/helper.py", "")
    names = ["ORCHESTRATOR_TARGET", "ORCHESTRATOR_TOOLCHAIN", "ORCHESTRATOR_ARCH", "PYTHONHASHSEED", "MINE"]
    report = f"json.dump([sys.argv[3:], os.getcwd(), [os.environ[n] for n in {names}]], open('seen.json', 'w'))"
    project.write("ops/tools/gen.py", script(f"import helper, json\n{report}"))
    project.write("ops/more.yaml", "kernels: {k: {script: tools/gen.py, codegen_args: [no, 010], variants: {n: [2]}}}")
    head = HEAD.replace("host", "host, env: {MINE: '${OUTER}-${NOT_SET_ANYWHERE:-b}'}")
    project.write("kernels.yaml", head + "python_path: [lib]\ninclude: [ops/more.yaml]")
    project.build("--until", "codegen", env={"OUTER": "a"})
    seen = json.loads((project.root / "ops/seen.json").read_text())
    assert seen == [["no", "010", "--n", "2"], str(project.root / "ops"), ["cpu", "host", "", "0", "a-b"]]


def test_the_order_of_kernels_keys_and_values_changes_no_step(plan):
    first = "kernels: {a: {script: gen.py, variants: {n: [1, 2]}, defines: {A: 1, B: 2}}, b: {source: hand.cpp}}"
    second = "kernels:\n  b: {source: hand.cpp}\n  a: {defines: {B: 2, A: 1}, variants: {n: [2, 1]}, script: gen.py}\n"
    assert plan(HEAD + first)["steps"] == plan(second + HEAD)["steps"]


SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "document marks": lambda text: f"%YAML 1.2\n---\n{text}\n...\n".encode(),
    "a last ---": lambda text: f"---\n{text}\n---\n".encode(),
    "latin-1 in a comment": lambda text: b"# caf\xe9\n" + text.encode(),
    "trailing blanks": lambda text: (text.replace("\n", "  \n") + "\n\n\x1a").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_mean_the_same_however_they_are_saved(plan, project, form):
    def steps(save):
        project.write("tuned.json", save('[\n  {"name": "\u00e9t\u00e9"}\n]'))
        return plan(save(one_kernel("codegen_args: [caf\u00e9]\nvariants_from: tuned.json")))["steps"]

    assert steps(SAVED[form]) == steps(str.encode)
    assert steps(str.encode)[0]["args"]["arguments"] == ["caf\u00e9", "--name", "\u00e9t\u00e9"]


def test_a_value_in_an_unknown_encoding_is_not_guessed(plan):
    with pytest.raises(ManifestError, match=r"^kernels.yaml:6:20: .* save the file as UTF-8"):
        plan(one_kernel("codegen_args: [caf\u00e9]").encode("latin-1"))
