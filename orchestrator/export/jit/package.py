"""The Python of a wheel that answers the JIT."""

from collections.abc import Callable

FILES = ("kernels.so", "table.json", "sources.json")  # Each target has these.
_CARRIED = ("identity", "routes", "serving", "stand_in")
_REPORT = '''

def jit_report():
    """Returns the kernels that this wheel has given TileLang's JIT in this process, and those that were missed."""
    from {package}.serving import jit_report

    return jit_report()
'''
_REPORT_STUB = "\nimport typing as _typing\n\ndef jit_report() -> _typing.Any: ...\n"


def jit_package(namespace: str) -> str:
    """It is a package by itself, since importing the wheel's own would import torch."""
    return f"_{namespace}_jit"


def with_jit(files: dict[str, bytes], namespace: str, read: Callable[[str], bytes]) -> dict[str, bytes]:
    """Returns a wheel's files with the hook, and with `jit_report` in its package. `read` gives a file of ours."""
    package = jit_package(namespace)
    added = {f"{package}/{name}.py": read(f"generator/tilelang/jit/{name}.py") for name in _CARRIED}
    added[f"{package}/__init__.py"] = (
        read("generator/tilelang/jit/hook.py") + b'\n\nAfterTileLang(__name__ + ".serving")\n'
    )
    # Python runs these files in the order of their names. The hook must come after, and so stand before, that of an
    # editable tilelang, whose name starts with an underscore.
    added[f"{namespace.lower()}_jit.pth"] = f"import {package}\n".encode()
    start = files.get(
        f"{namespace}/__init__.py", b'"""Kernels that answer TileLang\'s JIT. Made by `orchestrate wheel`."""\n'
    )
    added[f"{namespace}/__init__.py"] = start + _REPORT.format(package=package).encode()
    added[f"{namespace}/__init__.pyi"] = files.get(f"{namespace}/__init__.pyi", b"") + _REPORT_STUB.encode()
    return files | added
