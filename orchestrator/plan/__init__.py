"""Variants x toolchains -> a graph of steps, as plain data -> ninja files."""
