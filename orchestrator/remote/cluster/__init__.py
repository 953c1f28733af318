"""Doing steps on a Dask cluster."""
