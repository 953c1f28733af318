"""The digest of a variable's value, where others will see it."""

import hashlib
from functools import cache


@cache
def slow_digest(name: str, value: str) -> str:
    """The value may be a password, so each guess at it costs as much as this does."""
    salt = f"orchestrate {name}".encode(errors="surrogatepass")
    return hashlib.pbkdf2_hmac("sha256", value.encode(errors="surrogatepass"), salt, 50_000).hex()[:32]
