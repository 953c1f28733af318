"""The CMake that we write for a library."""
