"""Runs a build, and keeps its folder."""
