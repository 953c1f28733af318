# cmake -B build -DOrchestrator_DIR="$(orchestrate --cmake-dir)" && cmake --build build && build/norms
cmake_minimum_required(VERSION 3.20)
project(norms CXX)

find_package(CUDAToolkit REQUIRED)
find_package(Orchestrator CONFIG REQUIRED)
orchestrator_add_library(kernels MANIFEST kernels.yaml TARGET gpu)

add_executable(norms main.cpp)
target_link_libraries(norms PRIVATE kernels::kernels CUDA::cudart_static)
