"""What `orchestrator_add_library` includes: the rule that runs the build, and what makes CMake configure again."""

from collections.abc import Iterable

from .cmake_text import BASE_VARIABLE, NOTICE, call, quoted, targets_text, variables_text
from .package import BASE, Package


def driving_text(package: Package, name: str, target: str) -> str:
    """The variables `_orchestrator_*` come from OrchestratorConfig.cmake."""
    maker = f"{name}_build"
    # It runs every time, since only it knows its inputs. As byproducts, unchanged outputs relink nothing.
    byproducts = [package.archive, package.registry, *package.headers, *package.objects]
    rule = f"add_custom_target({maker} ${{_orchestrator_all}} COMMAND ${{_orchestrator_command}}"
    return f"""\
{NOTICE}
set({BASE_VARIABLE} "${{_orchestrator_output}}/{target}")
file(MAKE_DIRECTORY {quoted(f"{BASE}/include")})
{call(f'{rule} COMMENT "Building the kernels of {name}" VERBATIM USES_TERMINAL BYPRODUCTS', byproducts)}
{targets_text(package, name, is_global=True)}
add_dependencies({name}::kernels {maker})
{variables_text(package, name, maker, in_function=True)}
"""


def watched_text(files: Iterable[str], globs: Iterable[str]) -> str:
    lines = [NOTICE, call("set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS", sorted(files))]
    for pattern in sorted(globs):
        # CMake has no `**`. Its recursive glob matches at least as much.
        above, stars, below = pattern.partition("**")
        expression = above + (below.rpartition("/")[2].replace("**", "*") or "*") if stars else pattern
        lines.append(f"file(GLOB{'_RECURSE' * bool(stars)} _orchestrator_found CONFIGURE_DEPENDS {quoted(expression)})")
    return "\n".join([*lines, ""])
