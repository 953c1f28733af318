"""How a kernel is called: size expressions, choosing a variant, and binding and checking arguments.

A package of operators carries a copy of this folder without `description.py`, so the other modules import only each
other and the standard library. Each `.hpp` file is the C++ twin of the module with its name, and reads the same tables.
"""
