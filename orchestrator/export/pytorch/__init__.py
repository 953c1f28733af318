"""Kernels as PyTorch operators: what each takes, its C++, and the Python package around them."""
