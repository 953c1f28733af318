"""Keeping credentials out of messages, entries and workers."""

import re
from collections.abc import Iterable, Mapping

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
