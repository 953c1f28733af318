"""First on the path of a Python that a generator starts, so that it is traced too: see ../programs.py."""
