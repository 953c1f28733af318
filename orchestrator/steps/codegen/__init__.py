"""The steps that run a generator."""
