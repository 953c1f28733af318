"""The layouts in which a library is shipped: a prefix, a wheel and an sdist."""
