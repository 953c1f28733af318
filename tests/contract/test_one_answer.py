"""The JIT, `load`, an operator, its fake, the compiled operator and the C lookup give a call one answer.

For a long run, give one_answer/compare.py a number of calls and a seed, in an empty folder.
"""

import json
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.tilelang, pytest.mark.cxx, pytest.mark.slow]


def test_every_way_of_calling_gives_one_answer(project):
    result = project.execute([sys.executable, Path(__file__).with_name("one_answer") / "compare.py", 240, 21])
    kinds = json.loads(result.out.splitlines()[-1])
    assert sum(kinds.values()) == 240 and kinds["right"] > 60 and min(kinds.values()) > 10 and len(kinds) == 4
