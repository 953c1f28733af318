"""Running what was built: load, call, verify, and compile at run time."""
