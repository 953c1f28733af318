"""Errors, files, digests, processes and sockets. Nothing here knows of kernels."""
