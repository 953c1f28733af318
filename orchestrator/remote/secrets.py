"""Keeping credentials out of messages, entries and workers."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cache

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|CONNECTION_STRING|(^|_)(KEY|AUTH|PAT|SAS)(_|$)")
_USER_IN_URL = re.compile(r"(?<=://)\S*@")
_QUERY_IN_URL = re.compile(r"(://[^\s?]*)\?\S*")


def looks_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name.upper()) or _USER_IN_URL.search(value))


def secret_values(environ: Mapping[str, str]) -> list[str]:
    return [value for name, value in environ.items() if len(value) > 3 and _SECRET_NAME.search(name.upper())]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _QUERY_IN_URL.sub(r"\1", _USER_IN_URL.sub("", text))


@cache
def slow_digest(name: str, value: str) -> str:
    """For a variable's value, which may be a password: each guess at it costs as much as this does."""
    salt = f"orchestrate {name}".encode(errors="surrogatepass")
    return hashlib.pbkdf2_hmac("sha256", value.encode(errors="surrogatepass"), salt, 50_000).hex()[:32]
