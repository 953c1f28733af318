"""A results file on the disk, to which winners are added one by one."""

import os

from ...base.users_files import exclusively, rewrite
from ...manifest.decoding import read_source
from ...manifest.nodes import Node, Problems
from ...manifest.reader import parse
from ...manifest.tuned import Results, results_in, results_text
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

    def add(self, *results: Result) -> None:
        with exclusively(self.path):
            earlier, document = self._read()
            rewrite(self.path, results_text((earlier | {each.subject: each for each in results}).values(), document))
