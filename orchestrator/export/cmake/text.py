"""A package as CMake targets and variables. All quoting for CMake is here."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..package import BASE, Package

BASE_VARIABLE = "_orchestrator_base"
NOTICE = "# Made by `orchestrate`; do not edit."
_PLAIN_FLAG = re.compile(r"-[\w,.:=+/-]+")


def quoted(text: str) -> str:
    escaped = re.sub(r'[\\"$]', r"\\\g<0>", text)
    return '"' + escaped.replace(BASE, f"${{{BASE_VARIABLE}}}") + '"'


def call(opening: str, items: Iterable[str]) -> str:
    """Returns a command such as `set(NAME`, with one item a line."""
    return opening + "".join(f"\n  {quoted(item)}" for item in items) + ")"


def _property(target: str, name: str, items: list[str]) -> str:
    # These properties are read for generator expressions, which a user's text must not start.
    items = [item.replace("$<", "$<1:$><").replace(";", "\\;") for item in items]
    return call(f"set_property(TARGET {target} PROPERTY {name}", items) if items else ""


class LinkerArguments(NamedTuple):
    folders: list[str]
    options: list[str]
    libraries: list[str]


def linker_arguments(package: Package) -> LinkerArguments:
    folders = [word[2:] for word in package.link_libraries if word.startswith("-L")]
    words = [word for word in package.link_libraries if not word.startswith("-L")]
    # CMake keeps a flag in its place among the libraries, but quotes it only among the options.
    options = [word for word in words if word.startswith("-") and not _PLAIN_FLAG.fullmatch(word)]
    return LinkerArguments(folders, options, [word for word in words if word not in options])


def against_relinking(package: Package) -> str:
    """From 2.41 on, GNU ld lists what it read with no quoting. CMake then finds half a path missing at every build."""
    if not any(" " in word for word in [package.place, *package.link_libraries]):
        return ""
    return """\
if(NOT DEFINED CMAKE_LINK_DEPENDS_USE_LINKER)
  set(CMAKE_LINK_DEPENDS_USE_LINKER OFF CACHE BOOL "Off, since a library's path has a space")
endif()
"""


def with_torch(target: str) -> str:
    """Returns what the operators' source needs of libtorch."""
    # The headers of 2.14 and later need C++20, which TorchConfig.cmake does not pass on. Torch may also be found later.
    return f"""\
if(Torch_VERSION AND Torch_VERSION VERSION_LESS 2.14)
  set_property(TARGET {target} APPEND PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
else()
  set_property(TARGET {target} APPEND PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_20)
endif()
set_property(TARGET {target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "$<TARGET_NAME_IF_EXISTS:torch>")"""


def targets_text(package: Package, name: str, is_global: bool = False) -> str:
    """Defines `name::kernels` and `name::wrappers`."""
    kernels, wrappers = f"{name}::kernels", f"{name}::wrappers"
    imported = "IMPORTED GLOBAL" if is_global else "IMPORTED"
    folders, options, libraries = linker_arguments(package)
    forced = [f"SHELL:-include {package.forced_include}"] if package.forced_include else []
    commands = [
        f"add_library({kernels} STATIC {imported})",
        call(f"set_property(TARGET {kernels} PROPERTY IMPORTED_LOCATION", [package.archive]),
        _property(kernels, "INTERFACE_COMPILE_DEFINITIONS", package.definitions),
        _property(kernels, "INTERFACE_COMPILE_OPTIONS", forced),
        # CMake refuses an imported target with a missing include folder, such as one that is made later.
        call("foreach(_orchestrator_folder", package.include_dirs),
        '  if(IS_DIRECTORY "${_orchestrator_folder}")',
        f'    target_include_directories({kernels} INTERFACE "${{_orchestrator_folder}}")',
        "  else()",
        f'    target_compile_options({kernels} INTERFACE "-I${{_orchestrator_folder}}")',
        "  endif()",
        "endforeach()",
        _property(kernels, "INTERFACE_LINK_DIRECTORIES", folders),
        _property(kernels, "INTERFACE_LINK_OPTIONS", options),
        _property(kernels, "INTERFACE_LINK_LIBRARIES", libraries),
        "if(CMAKE_CXX_COMPILER_LOADED)",
        f"  set_property(TARGET {kernels} PROPERTY IMPORTED_LINK_INTERFACE_LANGUAGES CXX)",
        "else()",
        f"  set_property(TARGET {kernels} APPEND PROPERTY INTERFACE_LINK_LIBRARIES stdc++)",
        "endif()",
        f"add_library({wrappers} INTERFACE {imported})",
        _property(wrappers, "INTERFACE_LINK_LIBRARIES", [kernels]),
        _property(wrappers, "INTERFACE_SOURCES", package.wrappers),
        _property(wrappers, "INTERFACE_INCLUDE_DIRECTORIES", package.wrapper_dirs),
        # The folders are the user's own, whose warnings must not be silenced.
        f"set_target_properties({kernels} {wrappers} PROPERTIES SYSTEM FALSE)",
    ]
    if package.operators:
        # As a source of what links it, since a linker would drop an archive's member that only registers things.
        commands += [
            f"add_library({name}::torch INTERFACE {imported})",
            _property(f"{name}::torch", "INTERFACE_SOURCES", list(package.operators)),
            f"target_link_libraries({name}::torch INTERFACE {kernels})",
            with_torch(f"{name}::torch"),
        ]
    return "\n".join(filter(None, commands))


def variables_text(package: Package, name: str, maker: str, in_function: bool = False) -> str:
    """Returns the variables of hand-written xLLM CMake. `maker` is the target that makes the objects."""
    values = {f"{name}_REGISTRY": [package.registry]}
    for kernel in package.kernels:
        values[f"{kernel.cmake_name}_KERNEL_OBJ"] = kernel.objects
        values[f"{kernel.cmake_name}_OBJ_TARGET"] = [maker]
        values[f"{kernel.cmake_name}_ENTRY_SYMBOL"] = [kernel.entry_symbol]
    appended = {"TILELANG_KERNEL_OBJECTS": package.objects, "TILELANG_KERNEL_DEP_TARGETS": [maker]}
    commands = [call(f"set({variable}", items) for variable, items in values.items()]
    for variable, items in appended.items():
        commands += [call(f"list(APPEND {variable}", items), f"list(REMOVE_DUPLICATES {variable})"]
    if in_function:
        commands += [f'set({variable} "${{{variable}}}" PARENT_SCOPE)' for variable in (*values, *appended)]
    return "\n".join(commands)


def config_text(package: Package, way_to_base: str) -> str:
    """<library>Config.cmake, which needs no file of ours beside it."""
    name = package.library
    maker = f"{name}_prebuilt"
    return f"""\
{NOTICE}
if(CMAKE_VERSION VERSION_LESS 3.20)
  set({name}_FOUND FALSE)
  set({name}_NOT_FOUND_MESSAGE "it needs CMake 3.20 or later")
  return()
endif()
get_filename_component({BASE_VARIABLE} "${{CMAKE_CURRENT_LIST_DIR}}/{way_to_base}" REALPATH)
if(NOT EXISTS {quoted(package.archive)})
  set({name}_FOUND FALSE)
  set({name}_NOT_FOUND_MESSAGE {quoted(f"{package.archive} is missing; build or install it again")})
  return()
endif()

{against_relinking(package)}if(NOT TARGET {name}::kernels)
{targets_text(package, name)}
endif()
if(NOT TARGET {maker})
  add_custom_target({maker})
endif()

{variables_text(package, name, maker)}
unset({BASE_VARIABLE})
"""
