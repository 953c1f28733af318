"""The cache's format. It has three kinds of object, each named by a digest:

    steps/KEY      the sets of questions that this step has been seen to ask
    groups/NAME    questions that many steps share, named by their content
    results/NAME   a step's outputs, named by its key and by the answers to one set of questions

No answer is stored. Outputs go where the reader's own plan says; only side outputs have names (../side_outputs.py).
"""

import json
import re
import zlib
from collections.abc import Mapping
from hashlib import sha256
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

FORMAT = 1
OBJECT_NAME = re.compile(r"v(\d+)/(steps|groups|results)/[0-9a-f]{2}/[0-9a-f]{64}(\.[0-9a-f]+\.tmp)?")
LARGEST_OBJECT = 1 << 30
_HEADER = f"orchestrate cache {FORMAT}\n".encode()
_DIGEST = re.compile(r"[0-9a-f]{64}")


class DamagedError(Exception):
    """An object is not what was written under its name."""


class Candidate(NamedTuple):
    own: list[str]
    groups: list[str]


class Result(NamedTuple):
    outputs: list[bytes]
    warnings: list[str]
    side_outputs: Mapping[str, bytes] = {}


def digest(value: Any) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def object_name(kind: str, key: str) -> str:
    return f"v{FORMAT}/{kind}/{key[:2]}/{key}"


def seal(name: str, payload: bytes) -> bytes:
    body = zlib.compress(payload, 3)
    return _HEADER + _checksum(name, body) + body


def unseal(name: str, sealed: bytes) -> bytes:
    body = sealed[len(_HEADER) + 32 :]
    if not sealed.startswith(_HEADER + _checksum(name, body)):
        raise DamagedError
    inflater = zlib.decompressobj()
    try:
        payload = inflater.decompress(body, LARGEST_OBJECT)
    except zlib.error:
        raise DamagedError from None
    if not inflater.eof:
        raise DamagedError
    return payload


def _checksum(name: str, body: bytes) -> bytes:
    """It covers the name, so that a good object in the wrong place counts as damaged."""
    return sha256(name.encode() + b"\0" + body).digest()


def encode(value: Any) -> bytes:
    return json.dumps(value).encode()


def decode_candidates(payload: bytes) -> list[Candidate]:
    pairs = _list_of(list, _parse(payload))
    if any(len(pair) != 2 for pair in pairs):
        raise DamagedError
    candidates = [Candidate(_list_of(str, own), _list_of(str, groups)) for own, groups in pairs]
    if not all(_DIGEST.fullmatch(name) for candidate in candidates for name in candidate.groups):
        raise DamagedError
    return candidates


def decode_group(payload: bytes, name: str) -> list[str]:
    questions = _list_of(str, _parse(payload))
    if digest(questions) != name:
        raise DamagedError
    return questions


def encode_result(result: Result) -> bytes:
    contents, names = [*result.outputs, *result.side_outputs.values()], list(result.side_outputs)
    header = [list(map(len, contents)), result.warnings, *([names] if names else [])]
    return b"".join([encode(header), b"\n", *contents])


def decode_result(payload: bytes, outputs: int) -> Result:
    line, _, rest = payload.partition(b"\n")
    header = _list_of(list, _parse(line))
    if len(header) not in (2, 3):
        raise DamagedError
    sizes, warnings = _list_of(int, header[0]), _list_of(str, header[1])
    names = _list_of(str, header[2]) if len(header) == 3 else []
    if len(sizes) != outputs + len(names) or min(sizes, default=0) < 0 or sum(sizes) != len(rest):
        raise DamagedError
    contents = [rest[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
    warnings = [re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", warning) for warning in warnings]
    return Result(contents[:outputs], warnings, dict(zip(names, contents[outputs:], strict=True)))


def _parse(payload: bytes) -> Any:
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        raise DamagedError from None


def _list_of(kind: type, value: Any) -> list[Any]:
    if not isinstance(value, list) or any(type(item) is not kind for item in value):
        raise DamagedError
    return value
