"""How results are shown on a terminal or in a report."""
