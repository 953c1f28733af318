"""Decides whether a variant's last lowering can stand in for a new one."""
