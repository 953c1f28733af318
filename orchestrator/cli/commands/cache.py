"""`cache stats` and `cache prune`."""

import argparse
import os
import time

from ...base.errors import UsageError
from ...base.typed_json import dumps
from ...model.sharing import CACHE, READ_ONLY, CacheSettings, cache_settings
from ...remote.cache.pruning import Pruner, size_of
from ..display.families import count


def stats(parsed: argparse.Namespace) -> None:
    found = Pruner(_settings(parsed)).stats()
    if parsed.json:
        print(dumps(found, indent=2))
        return
    print(f"{found.location} (format {found.format})")
    print(f"  {count(found.results, 'result')} in {count(found.objects, 'object')}, {_size(found.bytes)}")
    if found.bytes_in_other_formats:
        print(f"  {_size(found.bytes_in_other_formats)} of that is in other formats")
    if found.objects:
        days = [
            time.strftime("%Y-%m-%d", time.localtime(end)) for end in (found.least_recent_use, found.most_recent_use)
        ]
        print(f"  last used between {days[0]} and {days[1]}")


def prune(parsed: argparse.Namespace) -> None:
    settings = _settings(parsed)
    if parsed.max_size is None and parsed.older_than is None:
        raise UsageError("say what to keep: give --max-size, --older-than or both. `--max-size 0` empties the cache")
    if settings.read_only and not parsed.dry_run:
        raise UsageError(f"{READ_ONLY} is set; unset it to prune the cache")
    removed, kept = Pruner(settings).prune(parsed.max_size, parsed.older_than, parsed.dry_run)
    print(
        f"{'would remove' if parsed.dry_run else 'removed'} {count(len(removed), 'object')} "
        f"({_size(size_of(removed))}), leaving {len(kept)} ({_size(size_of(kept))})"
    )


def _settings(parsed: argparse.Namespace) -> CacheSettings:
    settings = cache_settings(os.environ, os.getcwd(), parsed.cache)
    if not settings.location:
        raise UsageError(f"no cache is named; give --cache DIR|URL, or set {CACHE}")
    return settings


def _size(size: float) -> str:
    units = ["B", "KiB", "MiB", "GiB", "TiB"]
    while size >= 1024 and len(units) > 1:
        size /= 1024
        del units[0]
    return f"{size:.{0 if units[0] == 'B' else 1}f} {units[0]}"
