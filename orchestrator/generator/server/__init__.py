"""The processes that run a generator: the warm server and its children, or an interpreter of its own."""
