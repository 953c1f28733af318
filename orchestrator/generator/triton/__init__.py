"""All that knows Triton: a kernel's arguments and decorators, compiling it, and writing its entry."""
