"""The configs of a `@tilelang.autotune`. A plan holds each in plain values, and the kernel gets the objects again."""

from __future__ import annotations

import json
from typing import Any

from ...base.errors import StepError
from ..configs import plain


class Listed(BaseException):
    """Leaves the user's function with the configs, once it has reached the decorator."""

    def __init__(self, configs: list[dict[str, Any]]) -> None:
        self.configs = configs


def configs_of(tuned: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the configs without what the call itself gives, by the JSON of their plain form."""
    given = {*list(tuned.jit_impl.signature.parameters)[: len(arguments)], *keywords}
    configs: dict[str, dict[str, Any]] = {}
    for config in tuned.configs(*arguments, **keywords) if callable(tuned.configs) else tuned.configs:
        own = {name: value for name, value in config.items() if name not in given}
        configs.setdefault(json.dumps(plain(own), sort_keys=True), own)
    return configs


def config_like(wanted: Any, configs: dict[str, dict[str, Any]]) -> dict[str, Any]:
    if (found := configs.get(json.dumps(wanted, sort_keys=True))) is None:
        raise StepError(
            f"its @tilelang.autotune no longer has the config {wanted}; make its configs the same each time"
        )
    return dict(found)
