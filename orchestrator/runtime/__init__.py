"""Calling a built library from Python, and checking what it computes. It is handed the device."""
