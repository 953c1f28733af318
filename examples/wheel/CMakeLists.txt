cmake_minimum_required(VERSION 3.20)
project(scaled CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m orchestrator --cmake-dir
  OUTPUT_VARIABLE Orchestrator_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(Orchestrator CONFIG REQUIRED)
orchestrator_add_library(kernels MANIFEST kernels.yaml TARGET cpu)

Python_add_library(_native MODULE WITH_SOABI native.cpp)
target_link_libraries(_native PRIVATE kernels::kernels)
install(TARGETS _native DESTINATION scaled)
