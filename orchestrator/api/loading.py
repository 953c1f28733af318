"""`orchestrator.load`."""

import os
from collections.abc import Mapping, Sequence

from ..backends.common.backend import device_named
from ..base.errors import UsageError, suggest
from ..driver.catalogs import Catalog, PathLike, open_catalogs
from ..driver.loaded import Kernel
from ..runtime.variants import Params, plain_params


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
    if os.environ.get("ORCHESTRATOR_RECORD"):
        _record(catalog, kernel, params)
    return catalog.load(kernel, params)


def _record(catalog: Catalog, kernel: str, params: Params) -> None:
    from ..base.spool import record

    row = catalog.variant(kernel, params).values if _has_variant(catalog, kernel, params) else {}
    if (row := row | (plain_params(params) if isinstance(params, Mapping) else {})) and catalog.kernels[kernel].family:
        record(kernel, row)


def choose_catalog(catalogs: Sequence[Catalog], kernel: str, params: Params) -> Catalog:
    """The first that has the variant, and can build and run it here. Failing that, the one that gets furthest."""
    having = [catalog for catalog in catalogs if kernel in catalog.kernels]
    if not having:
        where = f"the target {catalogs[0].target.name} has" if len(catalogs) == 1 else "there is"
        raise UsageError(f"{where} no kernel '{kernel}'; {suggest(kernel, {k for c in catalogs for k in c.kernels})}")
    fitting = [catalog for catalog in having if _has_variant(catalog, kernel, params)]
    buildable = [catalog for catalog in fitting or having if not catalog.missing] or fitting or having
    for each in buildable if len(buildable) > 1 else ():
        arch = each.variant(kernel, params).arch_in(each.target) if each in fitting else each.target.arch
        if not device_named(each.target.device).absence(arch):
            return each
    return buildable[0]


def _has_variant(catalog: Catalog, kernel: str, params: Params) -> bool:
    try:
        catalog.variant(kernel, params)
    except UsageError:
        return False
    return True
