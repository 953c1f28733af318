# cmake -B build -DOrchestrator_DIR="$(orchestrate --cmake-dir)" && cmake --build build && build/serve
cmake_minimum_required(VERSION 3.20)
project(engine CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(Orchestrator CONFIG REQUIRED)
orchestrator_add_library(engine_kernels MANIFEST kernels.yaml TARGET cpu)

# The wrappers are compiled here, once, with this project's own flags.
add_library(engine SHARED engine.cpp)
target_link_libraries(engine PRIVATE engine_kernels::wrappers)

add_executable(serve serve.cpp)
target_link_libraries(serve PRIVATE engine)
