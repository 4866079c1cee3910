cmake_minimum_required(VERSION 3.25)
project(reckon VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(RECKON_TESTS "Build the tests" OFF)
set(RECKON_SANITIZE "" CACHE STRING "memory-errors (ASan and UBSan), thread or fuzzer")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
add_subdirectory(src)
include(cmake/install.cmake)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(bench_kernels EXCLUDE_FROM_ALL bench/kernels.cpp)
  target_link_libraries(bench_kernels PRIVATE kernels)
endif()

add_executable(bench_inner EXCLUDE_FROM_ALL bench/inner.cpp)
target_link_libraries(bench_inner PRIVATE sim cache)

if(RECKON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
