"""The C that we write for a library: its header, and its lookups."""
