"""What `orchestrator_add_library` includes: the rule that runs the build, and what makes CMake configure again."""

from collections.abc import Iterable, Mapping

from ..package import BASE, Package
from .text import BASE_VARIABLE, NOTICE, against_relinking, call, quoted, targets_text, variables_text


def driving_text(packages: Mapping[str, Package], name: str, target: str) -> str:
    """The variables `_orchestrator_*` come from OrchestratorConfig.cmake.

    `packages` has one for each configuration, or one without a name for all.
    """
    maker = f"{name}_build"
    package = packages.get("") or _by_configuration(packages, target)
    # It runs every time, since only it knows its inputs. As byproducts, unchanged outputs relink nothing.
    byproducts = [package.archive, package.registry, package.runtimes, *package.headers, *package.objects]
    byproducts += package.operators
    chosen = "" if "" in packages else " $<OUTPUT_CONFIG:--configuration=$<CONFIG>>"
    rule = f"add_custom_target({maker} ${{_orchestrator_all}} COMMAND ${{_orchestrator_command}}{chosen}"
    lines = [NOTICE, against_relinking(package)]
    for configuration, each in packages.items():
        suffix = configuration and f"_{configuration}"
        lines += [
            f'set({BASE_VARIABLE} "${{_orchestrator_output}}{suffix}/{target}")',
            f"file(MAKE_DIRECTORY {quoted(f'{BASE}/include')})",
            targets_text(each, name + suffix, is_global=True),
            call(
                f"set_property(TARGET {name}{suffix}::kernels APPEND PROPERTY INTERFACE_LINK_OPTIONS",
                [f"@{each.runtimes}"],
            ),
        ]
    if "" not in packages:
        lines.append(f'set({BASE_VARIABLE} "${{_orchestrator_output}}")')
        for part in ("kernels", "wrappers", *["torch"] * bool(package.operators)):
            choices = [f"$<$<CONFIG:{configuration}>:{name}_{configuration}::{part}>" for configuration in packages]
            lines.append(f"add_library({name}::{part} INTERFACE IMPORTED GLOBAL)")
            lines.append(call(f"set_property(TARGET {name}::{part} PROPERTY INTERFACE_LINK_LIBRARIES", choices))
    lines += [
        call(f'{rule} COMMENT "Building the kernels of {name}" VERBATIM USES_TERMINAL BYPRODUCTS', byproducts),
        *(f"add_dependencies({name}{each and f'_{each}'}::kernels {maker})" for each in packages),
        variables_text(package, name, maker, in_function=True),
    ]
    return "\n".join([*lines, ""])


def _by_configuration(packages: Mapping[str, Package], target: str) -> Package:
    """Returns the package with generator expressions for its files.

    BASE is the start of each configuration's folder.
    """

    def placed(path: str) -> str:
        return path.replace(BASE, f"{BASE}_$<CONFIG>/{target}")

    def chosen(paths: Iterable[list[str]]) -> list[str]:
        return [f"$<$<CONFIG:{c}>:{placed(path)}>" for c, each in zip(packages, paths, strict=True) for path in each]

    first, every = next(iter(packages.values())), packages.values()
    return first._replace(
        archive=placed(first.archive),
        registry=placed(first.registry),
        runtimes=placed(first.runtimes),
        headers=chosen(each.headers for each in every),
        operators=list(map(placed, first.operators)),
        table_objects=chosen(each.table_objects for each in every),
        kernels=[
            same[0]._replace(objects=chosen(kernel.objects for kernel in same))
            for same in zip(*(each.kernels for each in every), strict=True)
        ],
    )


def watched_text(files: Iterable[str], globs: Iterable[str]) -> str:
    lines = [NOTICE, call("set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS", sorted(files))]
    for pattern in sorted(globs):
        # CMake has no `**`. Its recursive glob matches at least as much.
        above, stars, below = pattern.partition("**")
        expression = above + (below.rpartition("/")[2].replace("**", "*") or "*") if stars else pattern
        lines.append(f"file(GLOB{'_RECURSE' * bool(stars)} _orchestrator_found CONFIGURE_DEPENDS {quoted(expression)})")
    return "\n".join([*lines, ""])
