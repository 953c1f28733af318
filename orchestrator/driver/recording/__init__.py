"""Records the variants that a program asks for."""
