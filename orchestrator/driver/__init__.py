"""Runs a build: keeps the plans current, tells ninja what the records say has changed, and reports."""
