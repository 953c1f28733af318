# find_package(Orchestrator CONFIG) gives orchestrator_add_library(); see docs/cmake.md.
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
      CMAKE_CUDA_COMPILER CMAKE_CUDA_HOST_COMPILER CUDAToolkit_NVCC_EXECUTABLE)
    string(APPEND arguments "${key}=${${key}}\n")
  endforeach()
  foreach(key IN ITEMS arg_SET arg_BUILD_ARGS)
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
endfunction()
