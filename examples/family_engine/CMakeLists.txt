# cmake -B build -DOrchestrator_DIR="$(orchestrate --cmake-dir)" && cmake --build build && build/serve
# For Ascend, with no CANN: orchestrate build -t npu --until rename
cmake_minimum_required(VERSION 3.20)
project(engine CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(Orchestrator CONFIG REQUIRED)
orchestrator_add_library(engine_kernels MANIFEST kernels.yaml TARGET cpu)

add_executable(serve serve.cpp)
target_link_libraries(serve PRIVATE engine_kernels::wrappers)
