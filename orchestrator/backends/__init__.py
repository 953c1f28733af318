"""A folder or a file for each accelerator, with all that is particular to it. See common/backend.py."""
