"""`orchestrate graph`, in each format."""

import json
import os
import re
import shutil

import pytest
from support.project import Project, script, source

pytestmark = [pytest.mark.cxx, pytest.mark.xdist_group("graph")]

MARKUP = '</script><img src=x onerror="document.title=1">\\ &amp; `*a*`'
GENERATOR = """
import json, util, yaml
value += json.load(open("tiles.json")) + len(os.listdir("tables")) + len(os.environ.get("TILE", ""))
value += os.path.exists("local.json")
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Built, and then `sizes.py` was edited."""
    project = Project(tmp_path_factory.mktemp("graph"))
    project.write("gen.py", script(GENERATOR))
    project.write("util.py", "import sizes")
    project.write("sizes.py", "")
    project.write("tiles.json", "1")
    project.write("tables/one", "")
    project.write("plain.py", script())
    project.write("add.cpp", source(1, '#include <stdint.h>\n#include "a.h"'))
    project.write("a.h", '#include "b.h"')
    project.write("b.h", "")
    project.write("unused.h", "")
    project.manifest(
        {
            "add": {"source": "add.cpp"},
            "gemm": {"script": "gen.py", "variants": {"n": [1, 2]}},
            "odd": {"script": "plain.py", "variants": {"text": [MARKUP]}},
        }
    )
    project.build()
    project.write("sizes.py", "# edited")
    return project


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """600 variants, of which one is generated."""
    project = Project(tmp_path_factory.mktemp("large"))
    project.write("gen.py", script())
    variants = {"n": {"from": 1, "to": 200}, "dtype": ["f16", "bf16", "f32"]}
    project.manifest({"gemm": {"script": "gen.py", "variants": variants}, "rope": {"script": "gen.py"}})
    project.build("gemm:n=1,dtype=f16", "--until", "codegen")
    return project


def steps_of(project, *arguments):
    return {
        step["label"]: step for step in json.loads(project.run("graph", "--format", "json", *arguments).out)["steps"]
    }


def test_json_has_discovered_inputs_states_and_times(built):
    steps = steps_of(built)
    codegen = steps["codegen gemm [n=1]"]
    assert {each for each in codegen["inputs"] if not each.startswith("system:")} == {
        *("file:gen.py", "file:util.py", "file:sizes.py", "file:tiles.json"),
        *("folder:tables", "absent:local.json", "variable:TILE", "package:yaml"),
    }
    assert {"file:a.h", "file:b.h", "system:system headers and files"} <= set(steps["compile add"]["inputs"])
    assert (codegen["state"], codegen["causes"]) == ("stale", ["sizes.py changed, imported by gemm"])
    assert steps["rename gemm [n=1]"]["state"] == "may run"
    assert steps["rename gemm [n=1]"]["needs"] == [codegen["id"]]
    assert steps["compile add"]["state"] == "up to date"
    assert steps["compile add"]["seconds"] > 0


def test_the_tree_says_once_what_every_variant_reads(built):
    tree = built.run("graph").out
    assert len(re.findall(r"─ util.py$", tree, re.MULTILINE)) == 1
    assert re.search(r"codegen gemm \[n=2\]  \[stale, [\d.]+ s: sizes.py changed, imported by gemm\]", tree)
    assert "packages: yaml" in tree
    assert "/usr/include" not in tree
    assert "gemm" not in built.run("graph", "add").out
    assert built.run("graph", "add", env={"PYTHONIOENCODING": "ascii"}).out.splitlines()[1] == "`- add"


@pytest.mark.parametrize(
    ("file", "direct"),
    [
        ("b.h", ["compile add", "rename add"]),
        ("sizes.py", ["codegen gemm [n=1]", "codegen gemm [n=2]"]),
        ("local.json", ["codegen gemm [n=1]", "codegen gemm [n=2]"]),
        ("tables/new", ["codegen gemm [n=1]", "codegen gemm [n=2]"]),
        ("unused.h", []),
    ],
)
def test_uses_finds_the_steps_that_read_a_file(built, file, direct):
    steps = steps_of(built, "--uses", file)
    assert sorted(label for label, step in steps.items() if step["direct"]) == direct
    assert ("archive libkernels.a" in steps) == bool(direct)
    assert not any("odd" in label for label in steps)


def test_uses_in_words(built):
    assert built.run("graph", "--uses", "../b.h", cwd=built.root / "tables").out.splitlines() == [
        "a change to b.h reruns 2 steps:",
        "  cpu: rename add",
        "  cpu: compile add",
        "and 2 more, if what they read then differs:",
        "  cpu: archive libkernels.a",
        "  cpu: export kernels",
    ]
    assert "the plan is made from kernels.yaml" in built.run("graph", "--uses", "kernels.yaml").out
    assert "there is no file" in built.run("graph", "--uses", "typo.h", status=2).err


def test_before_a_build_it_shows_what_the_manifest_names_and_writes_nothing(project):
    project.write("gen.py", script())
    project.manifest({"one": {"script": "gen.py"}})
    out = project.run("graph", "--uses", "gen.py").out
    assert "  cpu: codegen one" in out
    assert "build first" in out
    assert not project.generated.exists()
    project.write("gen.py", "raise SystemExit('no')")
    project.build(status=1)
    steps = steps_of(project)
    assert (steps["codegen one"]["state"], steps["rename one"]["state"]) == ("failed", "not built")


def test_dot_keeps_text_as_text(built):
    dot = built.run("graph", "--format", "dot").out
    labels = dict(re.findall(r'^    (n\d+) \[label="((?:[^"\\]|\\.)*)", fillcolor', dot, re.MULTILINE))
    names = {re.sub(r"\\(.)", r"\1", label.split("\\n")[0]).replace("&amp;", "&"): n for n, label in labels.items()}
    assert f"codegen odd [text={MARKUP}]" in names
    assert f"  {names['sizes.py']} -> {names['codegen gemm [n=1]']};" in dot
    assert set(re.findall(r"\bn\d+\b", dot)) == set(labels)


def test_mermaid_keeps_text_as_text(built):
    labels = re.findall(r'^    n\d+\["([^"]*)"\]:::\w+$', built.run("graph", "--format", "mermaid").out, re.MULTILINE)
    lines = [line for label in labels for line in label.split("<br/>")]
    assert not any(set(line) & set("<>&`*\\") for line in lines)
    assert f"codegen odd [text={MARKUP}]" in [re.sub(r"#(\d+);", lambda m: chr(int(m[1])), line) for line in lines]


def test_diagrams_fold_a_large_family_unless_it_is_named(large):
    mermaid = large.run("graph", "--format", "mermaid").out
    assert "codegen gemm (600 steps)<br/>599 not built, 1 up to date" in mermaid
    assert mermaid.count("-->") < 20
    assert large.run("graph", "gemm", "--format", "dot").out.count('"codegen gemm [') == 600


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    for flag in [*flags.split(), "disable-sync", "window-size=1400,900", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


class Page:
    def __init__(self, driver, project, folder):
        self.driver = driver
        path = folder / "graph.html"
        path.write_text(project.run("graph", "--format", "html").out)
        driver.get(path.as_uri())

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector
        )

    def click(self, text):
        self.driver.find_element("xpath", f"//button[starts-with(., '{text}')]").click()


@pytest.mark.browser
def test_the_page_folds_and_searches_600_variants(chromium, large, tmp_path):
    page = Page(chromium, large, tmp_path)
    assert page.texts(".kernel .name") == ["gemm 600 variants", "rope"]
    assert page.texts(".variant") == []
    page.click("gemm")
    page.click("Show more")
    assert len(page.texts(".variant")) == 600
    page.find("#search").send_keys("n=20 bf16")
    assert page.texts(".variant .name") == ["n=20 dtype=bf16"]
    page.find("#search").send_keys(" nothing")
    assert page.texts("main") == ["No kernel matches."]
    page.find("#search").send_keys("\b" * 20)
    page.click("1 up to date")
    assert page.texts(".variant .name") == ["n=1 dtype=f16"]
    assert chromium.get_log("browser") == []


@pytest.mark.browser
def test_the_page_links_steps_and_inputs_and_keeps_text_as_text(chromium, built, tmp_path):
    page = Page(chromium, built, tmp_path)
    page.click("odd")
    assert page.texts(".variant .name") == [f"text={MARKUP}"]
    assert (chromium.title, page.texts("img")) == ("Build graph", [])
    page.click("util.py")
    assert page.texts(".kernel .name") == ["gemm 2 variants"]
    assert "A change reruns 2 steps" in page.find("aside").text
    page.find('[data-step="cpu/codegen/gemm/gemm_n2"]').click()
    assert re.search(r"stale; its last run took \d.*sizes.py changed, imported by gemm", page.find("aside").text, re.S)
    assert chromium.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert chromium.get_log("browser") == []
