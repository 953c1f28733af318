"""A results file on the disk, to which winners are added one by one."""

import os

from ...base.files import text_if_there, write_file
from ...manifest.decoding import read_source
from ...manifest.nodes import Problems
from ...manifest.reader import parse
from ...manifest.tuned import Results, results_in, results_text
from ...model.tuning import Result


class ResultsFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._text: str | None = None  # as we last saw it
        self._results: Results = {}

    def read(self) -> Results:
        """It need not exist."""
        if not os.path.exists(self.path):
            self._text, self._results = None, {}
        elif (text := text_if_there(self.path)) != self._text:
            problems = Problems()
            results = results_in(parse(read_source(self.path, self.path), problems), problems)
            problems.raise_if_any()
            self._text, self._results = text, results
        return self._results

    def add(self, *results: Result) -> None:
        self._results = self.read() | {result.subject: result for result in results}
        self._text = results_text(self._results.values())
        write_file(self.path, self._text)
