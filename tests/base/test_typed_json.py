"""Plans and records come back from JSON as they were, and what has another form is refused."""

import pytest
from support.manifests import plans_of
from support.needs import REPOSITORY

from orchestrator.base.typed_json import from_json, read_as, to_json
from orchestrator.model.signature import Tensor
from orchestrator.model.steps import Plan, RenameArgs


def test_this_projects_plans_survive_a_round_trip():
    for stored in plans_of(REPOSITORY / "kernels.yaml", targets=["cpu", "hopper"]).values():
        plan = from_json(Plan, stored)
        assert to_json(plan) == stored
        assert {type(step.args) for step in plan.steps if step.kind == "rename"} == {RenameArgs}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"dtype": "int8"}',
        '{"dtype": 8, "shape": []}',
        '{"dtype": "int8", "shape": "n"}',
        '{"dtype": "int8", "shape": [0.5]}',
    ],
)
def test_another_form_is_refused(project, text):
    assert read_as(Tensor, project.write("good.json", '{"dtype": "int8", "shape": [1, "n"]}')) == Tensor(
        "int8", [1, "n"], None
    )
    assert read_as(Tensor, project.write("bad.json", text)) is None
