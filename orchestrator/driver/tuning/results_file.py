"""A results file on the disk, to which winners are added one by one."""

import os
from collections.abc import Mapping, Sequence

from ...base.users_files import exclusively, rewrite
from ...manifest.families.tuned import Results, results_in, results_text
from ...manifest.text.decoding import read_source
from ...manifest.text.nodes import Node, Problems
from ...manifest.text.reader import parse
from ...model.tuning import Result


class ResultsFile:
    def __init__(self, path: str) -> None:
        self.path = path

    def read(self) -> Results:
        """It need not exist."""
        return self._read()[0]

    def _read(self) -> tuple[Results, Node | None]:
        if not os.path.exists(self.path):
            return {}, None
        problems = Problems()
        document = parse(read_source(self.path, self.path), problems)
        results = results_in(document, problems)
        problems.raise_if_any()
        return results, document

    def add(self, results: Sequence[Result], candidates: Mapping[str, Sequence[str]]) -> None:
        """`candidates` has the names behind a result's digest of them, if those are known."""
        with exclusively(self.path):
            known, document = self._read()
            for result in results:
                # A result that names no target is from before results did.
                earlier = known.pop((result.subject, result.target), None) or known.pop((result.subject, None), None)
                names = candidates.get(result.candidates, ())
                known[result.subject, result.target] = result.after(earlier, names) if earlier else result
            rewrite(self.path, results_text(known.values(), document))
