"""A lowered source is renamed without being parsed, to the very text that parsing it gives."""

import pytest
from support.needs import REPOSITORY

from orchestrator.backends.common.backend import vendor_names
from orchestrator.cxx.kernel_source import KernelSource, Settings
from orchestrator.steps.compile.lowered_names import renamed
from orchestrator.steps.compile.metadata import split_metadata


@pytest.mark.slow
@pytest.mark.tilelang
def test_both_ways_agree_on_the_projects_kernels(project):
    targets = ["-t", "cpu", "-t", "hopper"]
    project.build("-f", REPOSITORY / "kernels.yaml", "-B", project.generated, *targets, "--until", "codegen")
    sources = [split_metadata(path.read_text()) for path in project.generated.glob("*/kernels/*/*.lowered.*")]
    lowered = [(text, metadata.entry.kernels) for text, metadata in sources if metadata.vouches_for(text)]
    assert len(lowered) > 5
    for text, kernels in lowered:
        parsed = KernelSource([text], [False], Settings("stem", "call", vendor_names()))
        assert renamed(text, "stem", kernels) == (parsed.renamed()[0], [parsed.private[name] for name in kernels])


@pytest.mark.parametrize("further", ['extern "C" { void helper() {} }', "int stem_k;", "int stem_call;"])
def test_a_source_with_anything_else_is_left_to_the_parser(further):
    text = 'extern "C" void k() {{}}\n{}\n// The launcher\nextern "C" int call() {{ k(); puts("k"); }}'
    assert renamed(text.format(""), "stem", ["k"])[0].endswith('int stem_call() { stem_k(); puts("k"); }')
    assert renamed(text.format(further), "stem", ["k"]) is None
