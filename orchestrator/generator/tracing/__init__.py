"""Sees what a generator reads and writes."""
