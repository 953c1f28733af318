"""The kinds of value that the command line takes."""

import argparse
import re

from ..base.files import bytes_in

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def size(text: str) -> int:
    if (number := bytes_in(text)) is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size; write one such as 500M or 20G")
    return number


def age(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is not an age; write one such as 12h or 30d")
    return float(match[1]) * _SECONDS[match[2]]


def seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e8:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")
    return float(text)


def jobs(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of jobs; give 1 or more")
    return int(text)


def selector(text: str) -> object:
    from ..model.selector import parse_selector

    return parse_selector(text)
