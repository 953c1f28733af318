"""`orchestrator.load`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..backends.common.backend import device_named
from ..base.errors import UsageError, suggest
from ..driver.catalogs import Catalog, PathLike, open_catalogs
from ..driver.loaded import Kernel
from ..runtime.variants import Params, defaults_left_out, fitting_variants, plain_params


def load(
    kernel: str,
    params: Params = None,
    *,
    target: str | None = None,
    manifest: PathLike | None = None,
    prefix: PathLike | None = None,
    build_dir: PathLike | None = None,
    overrides: Sequence[str] = (),
) -> Kernel:
    """Builds what is missing of one variant, and returns a callable over the built object.

    `params` picks the variant. `manifest`, `build_dir` and `overrides` are the command line's -f, -B and --set.
    With `prefix`, the kernel comes from an installed prefix and nothing is built.
    """
    catalogs = open_catalogs(manifest, prefix, build_dir, [target] if target else [], overrides)
    catalog = choose_catalog(catalogs, kernel, params)
    if not isinstance(params, str):
        params = _with_defaults(catalog, kernel, params or {})
    if os.environ.get("ORCHESTRATOR_RECORD"):
        _record(catalog, kernel, params)
    loaded, family = catalog.load(kernel, params), catalog.kernels[kernel]
    for key in (key for key in family.dispatch if key.name in family.read_from):
        try:
            loaded.signature.hold_to(key.name, key.mode, family.read_from[key.name], loaded.params[key.name])
        except ValueError as error:
            raise UsageError(f"in the kernel '{kernel}', {error}") from None
    return loaded


def _with_defaults(catalog: Catalog, key: str, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Only a variant that has been built knows its function's defaults."""
    kernel = catalog.kernels[key]
    if not _has_variant(catalog, key, params) or all(each.name in params for each in kernel.dispatch):
        return params
    with catalog.opened(key, fitting_variants(kernel, params)[0].key) as (variant, _):
        return {**defaults_left_out(kernel, variant, params), **params}


def _record(catalog: Catalog, kernel: str, params: Params) -> None:
    from ..base.spool import record

    found = fitting_variants(catalog.kernels[kernel], params) if _has_variant(catalog, kernel, params) else []
    row = found[0].values if len(found) == 1 else {}
    if (row := row | (plain_params(params) if isinstance(params, Mapping) else {})) and catalog.kernels[kernel].family:
        record(kernel, row)


def choose_catalog(catalogs: Sequence[Catalog], kernel: str, params: Params) -> Catalog:
    """Returns the first that has the variant, and can build and run it here.

    Failing that, the one that gets furthest.
    """
    having = [catalog for catalog in catalogs if kernel in catalog.kernels]
    if not having:
        where = f"the target {catalogs[0].target.name} has" if len(catalogs) == 1 else "there is"
        raise UsageError(f"{where} no kernel '{kernel}'; {suggest(kernel, {k for c in catalogs for k in c.kernels})}")
    fitting = [catalog for catalog in having if _has_variant(catalog, kernel, params)]
    buildable = [catalog for catalog in fitting or having if not catalog.missing] or fitting or having
    for each in buildable if len(buildable) > 1 else ():
        variant = fitting_variants(each.kernels[kernel], params)[0] if each in fitting else None
        arch = variant.arch_in(each.target) if variant else each.target.arch
        if not device_named(each.target.device).absence(arch):
            return each
    return buildable[0]


def _has_variant(catalog: Catalog, kernel: str, params: Params) -> bool:
    try:
        fitting_variants(catalog.kernels[kernel], params)
    except UsageError:
        return False
    return True
