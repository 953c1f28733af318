"""Runs a build for CMake."""
