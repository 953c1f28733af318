"""Sharing work between machines: the cache and the Dask cluster. Both stand between a step and its local run."""

# The kinds of step that cost enough to be worth sharing.
SHARED_KINDS = ("codegen", "compile")
