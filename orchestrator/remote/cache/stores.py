"""Where a cache's objects live: a folder, or whatever obstore can reach."""

import base64
import contextlib
import math
import os
import re
import stat
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote, urlsplit

from ...base.errors import UsageError
from ...base.files import describe_os_error, remove
from ...model.sharing import DEFAULT_TIMEOUT, TIMEOUT, CacheSettings
from ..secrets import redact, secret_values
from .entries import LARGEST_OBJECT, OBJECT_NAME

_SCHEMES = ("s3", "s3a", "gs", "az", "azure", "abfs", "abfss", "adl", "http", "https")
# obstore reads these from each service's variables, as in AWS_PROXY_URL, but only while it is given no such option.
_CLIENT_OPTIONS = (
    "allow_http allow_invalid_certificates connect_timeout default_content_type http1_only http2_keep_alive_interval "
    "http2_keep_alive_timeout http2_keep_alive_while_idle http2_max_frame_size http2_only pool_idle_timeout "
    "pool_max_idle_per_host proxy_ca_certificate proxy_excludes proxy_url randomize_addresses read_timeout timeout "
    "user_agent"
).split()
_VARIABLE_PREFIXES = {"s3": "AWS_", "s3a": "AWS_", "gs": "GOOGLE_", "http": "", "https": ""}


class Stored(NamedTuple):
    content: bytes
    written: float


class Listed(NamedTuple):
    name: str
    size: int
    written: float


class Store(Protocol):
    def get(self, name: str) -> Stored | None: ...

    def put(self, name: str, content: bytes) -> None:
        """Readers see the old object or the new one, never a part."""

    def delete(self, names: list[str]) -> None: ...

    def listing(self) -> Iterator[Listed]: ...


def open_store(settings: CacheSettings) -> Store:
    location, timeout = settings.location, timeout_of(settings)
    scheme, is_url, rest = location.partition("://")
    if location.startswith("/") or not is_url:
        return FolderStore(location)
    if scheme == "file":
        if not rest.startswith("/"):
            raise UsageError("a file URL needs an absolute path, as in file:///mnt/cache")
        return FolderStore(unquote(rest))
    if scheme not in _SCHEMES:
        raise UsageError("its kind is unknown; give a folder, or a URL that starts s3://, gs://, az:// or https://")
    return ObjectStore(location, timeout)


def timeout_of(settings: CacheSettings) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(settings.timeout or DEFAULT_TIMEOUT)) < math.inf:
            return min(seconds, 86400.0)
    raise UsageError(f"{TIMEOUT} is '{settings.timeout}'; give a number of seconds")


def describe_error(error: BaseException, location: str) -> str:
    """Returns one line, with no credential in it."""
    text = describe_os_error(error) if isinstance(error, OSError) and error.errno else str(error)
    # A server's reply may repeat the request's signature, so only its error code is kept.
    code = re.search(r"<Code>(\w+)</Code>", text)
    cause = re.search(r'^\s*message: "(.*)",$', text.partition("\n")[2], re.MULTILINE)
    line = re.split(r"[<\n{]", text, maxsplit=1)[0].rstrip(": ") or type(error).__name__
    line = re.sub(r" in [\d.]+.?s\b.*? - ", ": ", OBJECT_NAME.sub("...", line))
    line += f" ({found[1]})" if (found := code or cause) else ""
    password = re.search(r"://[^:/]*:(.*)@", location)
    in_url = [password[1], unquote(password[1])] if password else []
    return redact(line, [*secret_values(os.environ), *in_url])[:400]


class FolderStore:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def get(self, name: str) -> Stored | None:
        try:
            descriptor = os.open(os.path.join(self.folder, name), os.O_RDONLY | os.O_NONBLOCK)
        except FileNotFoundError:
            return None
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_OBJECT:
                return Stored(b"", status.st_mtime)
            with open(descriptor, "rb", closefd=False) as file:
                return Stored(file.read(), status.st_mtime)
        finally:
            os.close(descriptor)

    def put(self, name: str, content: bytes) -> None:
        path = os.path.join(self.folder, name)
        # Random, since writers on other machines may have our process id.
        temporary = f"{path}.{os.urandom(8).hex()}.tmp"
        self._make_folder(os.path.dirname(path))
        try:
            with open(temporary, "xb") as file:
                file.write(content)
                # Whoever may read the folder may read the object, whatever this writer's umask.
                with contextlib.suppress(OSError):
                    os.fchmod(file.fileno(), os.stat(self.folder).st_mode & 0o666)
            os.replace(temporary, path)
        except OSError:
            remove(temporary)
            raise

    def _make_folder(self, folder: str) -> None:
        """Gives it the permissions of the cache's own folder, so that a team can share it."""
        if os.path.isdir(folder):
            return
        if len(folder) <= len(self.folder):
            os.makedirs(folder, exist_ok=True)
            return
        self._make_folder(os.path.dirname(folder))
        with contextlib.suppress(FileExistsError):
            os.mkdir(folder)
            with contextlib.suppress(OSError):
                os.chmod(folder, os.stat(self.folder).st_mode & 0o2777)

    def delete(self, names: list[str]) -> None:
        for name in names:
            remove(os.path.join(self.folder, name))

    def listing(self) -> Iterator[Listed]:
        try:
            versions = [name for name in os.listdir(self.folder) if re.fullmatch(r"v\d+", name)]
        except FileNotFoundError:
            return
        for version in versions:
            for folder, _, names in os.walk(os.path.join(self.folder, version)):
                for path in (os.path.join(folder, name) for name in names):
                    with contextlib.suppress(FileNotFoundError):
                        status = os.lstat(path)
                        yield Listed(os.path.relpath(path, self.folder), status.st_size, status.st_mtime)


class ObjectStore:
    """obstore reads each service's own variables for the endpoint and the credentials."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            from obstore.store import HTTPStore, from_url
        except ImportError:
            raise UsageError("a URL needs obstore, and so Python 3.11 or later; run `pip install obstore`") from None
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https")
        if parts.query or "@" in parts.path or (parts.password and not is_web):
            raise UsageError("its URL seems to hold credentials; give them in the service's variables instead")
        options: Any = {"connect_timeout": timedelta(seconds=timeout), "timeout": timedelta(seconds=max(timeout, 600))}
        endpoints = (value for name, value in os.environ.items() if re.match(r"(AWS|AZURE)_.*ENDPOINT", name))
        if any(address.startswith("http://") for address in (url, *endpoints)):
            options["allow_http"] = True
        if prefix := _VARIABLE_PREFIXES.get(parts.scheme, "AZURE_"):
            options |= {name: value for name in _CLIENT_OPTIONS if (value := os.environ.get(prefix + name.upper()))}
        if is_web and parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            options["default_headers"] = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
            url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        retries: Any = {"max_retries": 2, "retry_timeout": timedelta(seconds=timeout)}
        self._store = from_url(url, client_options=options, retry_config=retries)
        self._is_webdav = isinstance(self._store, HTTPStore)
        self._prefix = ""
        if self._is_webdav and (folder := unquote(parts.path).strip("/")):
            # obstore names what it lists from the server's root, whatever URL it was given.
            root = urlsplit(url)._replace(path="").geturl()
            self._store, self._prefix = from_url(root, client_options=options, retry_config=retries), f"{folder}/"

    def get(self, name: str) -> Stored | None:
        from obstore.exceptions import PermissionDeniedError

        try:
            reply = self._store.get(self._prefix + name)
        except FileNotFoundError:
            return None
        except PermissionDeniedError as error:
            # So S3 answers for a missing key if the caller may not list the bucket. Wrong credentials have other codes.
            if "<Code>AccessDenied</Code>" in str(error):
                return None
            raise
        meta = reply.meta
        return Stored(
            bytes(reply.bytes()) if meta["size"] <= LARGEST_OBJECT else b"", meta["last_modified"].timestamp()
        )

    def put(self, name: str, content: bytes) -> None:
        self._store.put(self._prefix + name, content, use_multipart=False)  # WebDAV has no parts

    def delete(self, names: list[str]) -> None:
        with contextlib.suppress(FileNotFoundError):  # another prune was quicker
            self._store.delete([self._prefix + name for name in names])

    def listing(self) -> Iterator[Listed]:
        for chunk in self._walk(self._prefix) if self._is_webdav else self._store.list(chunk_size=1000):
            for meta in chunk:
                yield Listed(meta["path"].removeprefix(self._prefix), meta["size"], meta["last_modified"].timestamp())

    def _walk(self, folder: str) -> Iterator[Any]:
        """Lists one folder at a time, since most WebDAV servers will not list a whole tree."""
        found = self._store.list_with_delimiter(folder or None)
        yield found["objects"]
        for inner in found["common_prefixes"]:
            if inner.startswith(folder) and re.match(r"v\d+(/|$)", inner.removeprefix(self._prefix)):
                yield from self._walk(f"{inner}/")
