"""`record` and `tune` rewrite files that people edit and share, and lose nothing of them."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.driver.recording.rows import RecordedRows
from orchestrator.driver.tuning.results_file import ResultsFile
from orchestrator.model.tuning import Result


def record(path, n):
    table = RecordedRows(str(path), [], [])
    table.add({"n": n}, {}, 1)
    table.save()


def tune(path, n):
    result = Result("k", "host", {"n": n}, {"tile": 4}, 1.0, 2.0, "a CPU", "0" * 16, "0" * 16, "cpu", rejected=[])
    ResultsFile(str(path)).add([result], {})


@pytest.mark.parametrize(("add", "name"), [(record, "rows"), (tune, "results")])
def test_writers_that_share_a_file_through_links_lose_nothing(tmp_path, add, name):
    shared = tmp_path / "shared/k.json"
    links = [tmp_path / f"{n}.json" for n in range(8)]
    for link in links:
        link.symlink_to(shared)
    add(links[0], 0)
    shared.chmod(0o640)
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: add(links[n % 8], n), range(1, 41)))
    assert len(json.loads(shared.read_text())[name]) == 41
    assert all(link.is_symlink() for link in links) and shared.stat().st_mode & 0o777 == 0o640
    assert list(shared.parent.iterdir()) == [shared]


def test_a_result_that_is_replaced_keeps_the_keys_of_others(tmp_path):
    tune(path := tmp_path / "k.json", 1)
    document = json.loads(path.read_text()) | {"$schema": "results.json", "x-owner": {"team": "größe"}}
    document["results"][0] |= {"winner": {"tile": 8}, "x-why": "slow # on old chips"}
    path.write_text(json.dumps(document, indent=4, sort_keys=True))
    tune(path, 1)
    document["results"][0]["winner"] = {"tile": 4}
    assert json.loads(path.read_text()) == document and "größe" in path.read_text()


def test_recorded_rows_keep_comments_spellings_and_the_keys_of_others(tmp_path):
    (path := tmp_path / "k.json").write_text(
        """# Reviewed every month.
format: 1
x-note: "# is no comment here"
rows:
  # The largest batch.
  - {n: 1.10, x-by: ann}
  - {n: 0.5}  # for tests
unclear: [{call: other, x-count: 2, x-ticket: 7}]
"""
    )
    record(path, 1.1)
    record(path, 0.75)
    assert path.read_text().splitlines() == [
        "# Reviewed every month.",
        "{",
        '  "format": 1,',
        '  "x-note": "# is no comment here",',
        '  "rows": [',
        "    # for tests",
        '    {"n": 0.5, "x-count": 0},',
        '    {"n": 0.75, "x-count": 1},',
        "    # The largest batch.",
        '    {"n": 1.10, "x-by": "ann", "x-count": 1}',
        "  ],",
        '  "unclear": [',
        '    {"call": "other", "x-count": 2, "x-ticket": 7}',
        "  ]",
        "}",
    ]


def test_a_rejection_stands_until_that_candidate_has_passed(tmp_path):
    file = ResultsFile(str(tmp_path / "k.json"))

    def after(tiles, winner, *rejected):
        names, settings = [f"tile={tile}" for tile in rejected], winner and {"tile": winner}
        result = Result("k", "host", {}, settings, 1.0, 1.0, "a CPU", "", "digest", "cpu", rejected=names)
        file.add([result], {"digest": [f"tile={tile}" for tile in tiles]})
        (stored,) = file.read().values()
        return stored.winner, stored.rejected

    assert after([1, 2, 3], 2, 1, 3) == ({"tile": 2}, ["tile=1", "tile=3"])
    assert after([1, 2], 2) == ({"tile": 2}, ["tile=3"])
    assert after([1, 2], None, 1) == ({"tile": 2}, ["tile=1", "tile=3"])  # the check itself failed midway
    assert after([1, 2], None, 1, 2) == (None, ["tile=1", "tile=2", "tile=3"])
