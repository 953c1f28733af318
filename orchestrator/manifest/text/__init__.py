"""Turns a file's bytes into nodes that know their places, and back."""
