"""Decides when compiler calls run, and which variants share one."""
