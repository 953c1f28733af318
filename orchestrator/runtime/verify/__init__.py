"""Checks what a built kernel computes, and times it."""
