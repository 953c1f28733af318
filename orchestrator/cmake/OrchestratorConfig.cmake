# find_package(Orchestrator CONFIG) gives orchestrator_add_library() and orchestrator_install(); see docs/cmake.md.
# This file only hands the arguments over. `orchestrate cmake configure` writes the targets.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(Orchestrator_FOUND FALSE)
  set(Orchestrator_NOT_FOUND_MESSAGE "it needs CMake 3.20 or later")
  return()
endif()
cmake_policy(VERSION 3.20...3.31)

function(_orchestrator_find_program)
  if(Orchestrator_EXECUTABLE)
    set(_Orchestrator_PROGRAM "${Orchestrator_EXECUTABLE}" CACHE INTERNAL "")
    return()
  endif()
  set(folders
    "${CMAKE_CURRENT_LIST_DIR}/../../../bin"        # from share/cmake/Orchestrator
    "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin"  # from lib/pythonX.Y/site-packages/orchestrator/cmake
    "${CMAKE_CURRENT_LIST_DIR}/../../bin"           # from a folder of `pip install --target`
    "${CMAKE_CURRENT_LIST_DIR}/../../.venv/bin")    # from a checkout
  # The one found last time comes before PATH, which may differ in the shell that builds.
  foreach(program IN ITEMS "${_Orchestrator_PROGRAM}" "${Python_EXECUTABLE}" "${Python3_EXECUTABLE}")
    get_filename_component(folder "${program}" DIRECTORY)
    list(APPEND folders ${folder})
  endforeach()
  unset(_Orchestrator_PROGRAM CACHE)
  find_program(_Orchestrator_PROGRAM orchestrate HINTS ${folders} NO_CMAKE_PATH NO_CMAKE_FIND_ROOT_PATH)
  set_property(CACHE _Orchestrator_PROGRAM PROPERTY TYPE INTERNAL)
endfunction()

_orchestrator_find_program()
if(NOT _Orchestrator_PROGRAM)
  set(Orchestrator_FOUND FALSE)
  set(Orchestrator_NOT_FOUND_MESSAGE
    "the program `orchestrate` was not found; put it on PATH, or set Orchestrator_EXECUTABLE to its path")
  return()
endif()

function(orchestrator_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "EXCLUDE_FROM_ALL" "MANIFEST;TARGET" "SET;BUILD_ARGS")
  string(CONCAT usage "write orchestrator_add_library(<name> [MANIFEST <file>] [TARGET <target>] "
    "[SET <key>=<value>...] [BUILD_ARGS <argument>...] [EXCLUDE_FROM_ALL])")
  list(REMOVE_ITEM arg_KEYWORDS_MISSING_VALUES SET BUILD_ARGS)
  if(NOT name MATCHES "^[A-Za-z0-9_][A-Za-z0-9_.+-]*$" OR name MATCHES "^(MANIFEST|TARGET|SET|BUILD_ARGS)$")
    message(FATAL_ERROR "'${name}' cannot name a library; ${usage}")
  elseif(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "unknown argument '${arg_UNPARSED_ARGUMENTS}'; ${usage}")
  elseif(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${arg_KEYWORDS_MISSING_VALUES} needs a value; ${usage}")
  elseif(TARGET ${name}::kernels OR TARGET ${name}_build)
    message(FATAL_ERROR "this project already has a library '${name}'; give one of them another name")
  endif()
  if(NOT DEFINED arg_MANIFEST)
    set(arg_MANIFEST kernels.yaml)
  endif()
  get_filename_component(manifest "${arg_MANIFEST}" ABSOLUTE)
  set(_orchestrator_state "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.orchestrate")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}_generated")

  # One `KEY=value` a line, which no shell and no list expansion can damage.
  set(arguments "")
  foreach(key IN ITEMS name manifest output arg_TARGET CMAKE_SYSROOT CMAKE_SYSROOT_COMPILE CMAKE_CXX_COMPILER_ARG1
      CMAKE_CXX_COMPILER_ID CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_TARGET CMAKE_CXX_COMPILER_EXTERNAL_TOOLCHAIN
      CMAKE_CUDA_COMPILER CMAKE_CUDA_HOST_COMPILER CUDAToolkit_NVCC_EXECUTABLE CMAKE_BUILD_TYPE)
    string(APPEND arguments "${key}=${${key}}\n")
  endforeach()
  get_property(configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(configurations)
    set(configurations "${CMAKE_CONFIGURATION_TYPES}")
  else()
    set(configurations "")
  endif()
  foreach(key IN ITEMS arg_SET arg_BUILD_ARGS configurations)
    foreach(item IN LISTS ${key})
      string(APPEND arguments "${key}=${item}\n")
    endforeach()
  endforeach()
  # What it remembers of the environment lasts as long as the cache does.
  if(NOT _Orchestrator_${name}_CONFIGURED)
    file(REMOVE "${_orchestrator_state}/environment.json")
  endif()
  file(WRITE "${_orchestrator_state}/arguments.txt" "${arguments}")

  execute_process(COMMAND "${_Orchestrator_PROGRAM}" cmake configure "${_orchestrator_state}"
    RESULT_VARIABLE status ERROR_VARIABLE problem)
  if(NOT status EQUAL 0)
    string(REPLACE "\n" "\n " problem "\n${problem}")  # CMake reflows lines that are not indented
    message(FATAL_ERROR "`${_Orchestrator_PROGRAM}` could not configure ${name} (${status}):${problem}")
  endif()
  set(_Orchestrator_${name}_CONFIGURED TRUE CACHE INTERNAL "")

  set(_orchestrator_output "${output}")
  set(_orchestrator_all ALL)
  if(arg_EXCLUDE_FROM_ALL)
    set(_orchestrator_all "")
  endif()
  set(_orchestrator_command "${_Orchestrator_PROGRAM}" cmake build "${_orchestrator_state}")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # make shares its job slots only with a command that mentions this.
    list(APPEND _orchestrator_command "$(MAKE)")
  endif()
  include("${_orchestrator_state}/watched.cmake")
  include("${_orchestrator_state}/targets.cmake")
  set_property(GLOBAL PROPERTY _Orchestrator_${name}_STATE "${_orchestrator_state}")
endfunction()

function(orchestrator_install name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORT;DESTINATION;COMPONENT" "")
  set(usage "write orchestrator_install(<name> [EXPORT <set>] [DESTINATION <folder>] [COMPONENT <component>])")
  get_property(state GLOBAL PROPERTY _Orchestrator_${name}_STATE)
  # Imported targets cannot be exported, so these two stand for them.
  set(_orchestrator_kernels ${name}_installed_kernels)
  set(_orchestrator_wrappers ${name}_installed_wrappers)
  cmake_path(SET destination NORMALIZE "${arg_DESTINATION}/.")
  string(REGEX REPLACE "/$" "" destination "${destination}")
  if(NOT DEFINED arg_DESTINATION)
    set(destination .)
  endif()
  if(NOT state)
    message(FATAL_ERROR "there is no library '${name}'; call orchestrator_add_library(${name} ...) first")
  elseif(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "unknown argument '${arg_UNPARSED_ARGUMENTS}'; ${usage}")
  elseif(arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "${arg_KEYWORDS_MISSING_VALUES} needs a value; ${usage}")
  elseif(IS_ABSOLUTE "${arg_DESTINATION}")
    message(FATAL_ERROR "DESTINATION ${arg_DESTINATION} is absolute; give a folder relative to the install prefix")
  elseif(TARGET ${_orchestrator_kernels})
    message(FATAL_ERROR "orchestrator_install(${name}) was called already; call it once for each library")
  endif()
  set(component "")
  if(DEFINED arg_COMPONENT)
    set(component COMPONENT "${arg_COMPONENT}")
  endif()

  execute_process(COMMAND "${_Orchestrator_PROGRAM}" cmake export "${state}" "--destination=${destination}"
    RESULT_VARIABLE status ERROR_VARIABLE problem)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "`${_Orchestrator_PROGRAM}` could not lay out ${name} (${status}):\n ${problem}")
  endif()
  foreach(part IN ITEMS kernels wrappers)
    add_library(${_orchestrator_${part}} INTERFACE)
    set_property(TARGET ${_orchestrator_${part}} PROPERTY EXPORT_NAME ${name}::${part})
    target_link_libraries(${_orchestrator_${part}} INTERFACE "$<BUILD_INTERFACE:${name}::${part}>")
  endforeach()
  include("${state}/install.cmake")
  get_property(other GLOBAL PROPERTY "_Orchestrator_INSTALLED_${destination}/${_orchestrator_library}")
  if(other)
    message(FATAL_ERROR "${other} and ${name} would both be installed as lib${_orchestrator_library}.a; "
      "give one a DESTINATION, or another `library` in its manifest")
  endif()
  set_property(GLOBAL PROPERTY "_Orchestrator_INSTALLED_${destination}/${_orchestrator_library}" ${name})

  set(copy "")
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if(DEFINED arg_EXPORT AND _orchestrator_varies AND ("CXX" IN_LIST languages OR "C" IN_LIST languages))
    # Only a real library has a file for each installed configuration. This one is empty until ours replaces it.
    set(empty "${state}/empty.c")
    if("CXX" IN_LIST languages)
      set(empty "${state}/empty.cpp")
    endif()
    file(CONFIGURE OUTPUT "${empty}" CONTENT "typedef int empty;\n")
    set(_orchestrator_archive ${name}_installed_archive)
    add_library(${_orchestrator_archive} STATIC "${empty}")
    set_property(TARGET ${_orchestrator_archive} PROPERTY LINK_LIBRARIES "")
    set_property(TARGET ${_orchestrator_archive} PROPERTY INTERFACE_LINK_LIBRARIES "")
    set(folder "${destination}/lib/${_orchestrator_library}/$<CONFIG>")
    set(copy "${folder}/$<TARGET_FILE_NAME:${_orchestrator_archive}>")
  endif()
  get_property(libraries TARGET ${_orchestrator_kernels} PROPERTY INTERFACE_LINK_LIBRARIES)
  set_property(TARGET ${_orchestrator_kernels} PROPERTY INTERFACE_LINK_LIBRARIES
    "$<INSTALL_INTERFACE:${_orchestrator_archive}>" "${libraries}"
    "$<INSTALL_INTERFACE:$<$<NOT:$<LINK_LANGUAGE:CXX>>:stdc++>>")
  target_link_libraries(${_orchestrator_wrappers} INTERFACE "$<INSTALL_INTERFACE:${_orchestrator_kernels}>")

  string(CONFIGURE [===[
    get_filename_component(_orchestrator_prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    execute_process(COMMAND [==[@_Orchestrator_PROGRAM@]==] cmake install [==[@state@]==]
      [==[--destination=@destination@]==] --exported=@_orchestrator_exported@
      "--configuration=${CMAKE_INSTALL_CONFIG_NAME}" "--prefix=$ENV{DESTDIR}${_orchestrator_prefix}"
      OUTPUT_VARIABLE _orchestrator_files OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE "\n" ";" _orchestrator_files "${_orchestrator_files}")
    list(TRANSFORM _orchestrator_files PREPEND "${_orchestrator_prefix}/")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${_orchestrator_files})
    set(_orchestrator_prefix "$ENV{DESTDIR}${_orchestrator_prefix}")
    message(STATUS "Installing: the kernels of @name@ in ${_orchestrator_prefix}")
  ]===] code @ONLY)
  install(CODE "${code}" ${component})
  if(copy)  # last, so that an install that fails leaves no empty library in the prefix
    install(TARGETS ${_orchestrator_archive} EXPORT "${arg_EXPORT}" ARCHIVE DESTINATION "${folder}" ${component})
    string(CONFIGURE [===[
      set(_orchestrator_archive [==[@destination@/lib/lib@_orchestrator_library@.a]==])
      set(_orchestrator_copy [==[@copy@]==])
      execute_process(COMMAND "${CMAKE_COMMAND}" -E copy "${_orchestrator_prefix}/${_orchestrator_archive}"
        "${_orchestrator_prefix}/${_orchestrator_copy}" COMMAND_ERROR_IS_FATAL ANY)
    ]===] code @ONLY)
    install(CODE "${code}" ${component})
  endif()
  if(DEFINED arg_EXPORT)
    install(TARGETS ${_orchestrator_kernels} ${_orchestrator_wrappers} EXPORT "${arg_EXPORT}" ${component})
    cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
      CALL _orchestrator_link_installed ${name} [==[${CMAKE_SOURCE_DIR}]==])")
  endif()
endfunction()

# Once every target is known: in an installed export, those that link the library name the targets that stand for it.
function(_orchestrator_link_installed name folder)
  string(REGEX REPLACE "[.+]" "\\\\\\0" pattern "${name}")
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  list(REMOVE_ITEM targets ${name}_installed_kernels ${name}_installed_wrappers)
  foreach(target IN LISTS targets)
    get_property(before TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
    string(REPLACE ";" ";;" after ";${before};")  # so that two neighbours do not share a boundary
    string(REGEX REPLACE "(;|[^:]:|,)${pattern}::(kernels|wrappers)([;,>])" "\\1${name}_installed_\\2\\3" after "${after}")
    if(after MATCHES "${pattern}_installed_")
      string(REPLACE ";;" ";" after "${after}")
      string(REGEX REPLACE "^;(.*);$" "\\1" after "${after}")
      set_property(TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES "${after}")
    endif()
  endforeach()
  get_property(folders DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(below IN LISTS folders)
    _orchestrator_link_installed(${name} "${below}")
  endforeach()
endfunction()
