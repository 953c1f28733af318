# Made by `orchestrate`; do not edit.
if(CMAKE_VERSION VERSION_LESS 3.20)
  set(sample_FOUND FALSE)
  set(sample_NOT_FOUND_MESSAGE "it needs CMake 3.20 or later")
  return()
endif()
get_filename_component(_orchestrator_base "${CMAKE_CURRENT_LIST_DIR}/." REALPATH)
if(NOT EXISTS "${_orchestrator_base}/libsample.a")
  set(sample_FOUND FALSE)
  set(sample_NOT_FOUND_MESSAGE "${_orchestrator_base}/libsample.a is missing; build or install it again")
  return()
endif()

if(NOT TARGET sample::kernels)
add_library(sample::kernels STATIC IMPORTED)
set_property(TARGET sample::kernels PROPERTY IMPORTED_LOCATION
  "${_orchestrator_base}/libsample.a")
set_property(TARGET sample::kernels PROPERTY INTERFACE_COMPILE_DEFINITIONS
  "ANSWER=s_answer_call"
  "WIDTH=64"
  "TL_SCALE_ENTRY=s_scale_has_variants_so_look_one_up_with_TL_SCALE_FIND"
  "TL_SCALE_FIND=s_scale_find")
set_property(TARGET sample::kernels PROPERTY INTERFACE_COMPILE_OPTIONS
  "SHELL:-include sample_defines_097c01d1.h")
foreach(_orchestrator_folder
  "${_orchestrator_base}/include")
  if(IS_DIRECTORY "${_orchestrator_folder}")
    target_include_directories(sample::kernels INTERFACE "${_orchestrator_folder}")
  else()
    target_compile_options(sample::kernels INTERFACE "-I${_orchestrator_folder}")
  endif()
endforeach()
set_property(TARGET sample::kernels PROPERTY INTERFACE_LINK_LIBRARIES
  "-ldl"
  "-lm")
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET sample::kernels PROPERTY IMPORTED_LINK_INTERFACE_LANGUAGES CXX)
else()
  set_property(TARGET sample::kernels APPEND PROPERTY INTERFACE_LINK_LIBRARIES stdc++)
endif()
add_library(sample::wrappers INTERFACE IMPORTED)
set_property(TARGET sample::wrappers PROPERTY INTERFACE_LINK_LIBRARIES
  "sample::kernels")
set_property(TARGET sample::wrappers PROPERTY INTERFACE_SOURCES
  "PROJECT/wrapper.cpp")
set_property(TARGET sample::wrappers PROPERTY INTERFACE_INCLUDE_DIRECTORIES
  "PROJECT")
set_target_properties(sample::kernels sample::wrappers PROPERTIES SYSTEM FALSE)
endif()
if(NOT TARGET sample_prebuilt)
  add_custom_target(sample_prebuilt)
endif()

set(sample_REGISTRY
  "${_orchestrator_base}/registry.json")
set(the_answer_KERNEL_OBJ
  "${_orchestrator_base}/kernels/answer/answer.o")
set(the_answer_OBJ_TARGET
  "sample_prebuilt")
set(the_answer_ENTRY_SYMBOL
  "s_answer_call")
set(scale_KERNEL_OBJ
  "${_orchestrator_base}/kernels/scale/scale.g.o"
  "${_orchestrator_base}/kernels/scale/scale.lookup.o")
set(scale_OBJ_TARGET
  "sample_prebuilt")
set(scale_ENTRY_SYMBOL
  "s_scale_has_variants_so_look_one_up_with_TL_SCALE_FIND")
list(APPEND TILELANG_KERNEL_OBJECTS
  "${_orchestrator_base}/kernels/answer/answer.o"
  "${_orchestrator_base}/kernels/scale/scale.g.o"
  "${_orchestrator_base}/kernels/scale/scale.lookup.o")
list(REMOVE_DUPLICATES TILELANG_KERNEL_OBJECTS)
list(APPEND TILELANG_KERNEL_DEP_TARGETS
  "sample_prebuilt")
list(REMOVE_DUPLICATES TILELANG_KERNEL_DEP_TARGETS)
unset(_orchestrator_base)
