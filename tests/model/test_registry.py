"""registry.json and the model say the same."""

import json

import pytest
from support.released import SAMPLES

from orchestrator.model.registry import parse_registry

RELEASED = sorted(SAMPLES.rglob("registry*.json"))


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.parent.name)
def test_a_released_registry_is_read_whole(path):
    document = json.loads(path.read_text())
    assert parse_registry(document).document() == document
    assert parse_registry(document | {"added later": 1})


@pytest.mark.parametrize("change", [{"format": 2}, {"kernels": []}, {"kernels": {"k": {}}}, {"library": 3}])
def test_a_damaged_or_later_registry_is_not_guessed_at(change):
    assert parse_registry(json.loads(RELEASED[0].read_text()) | change) is None
