cmake_minimum_required(VERSION 3.25)
project(profd VERSION 0.1.0 DESCRIPTION "An always-on, system-wide eBPF profiler" LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "profd unwinds x86-64 stacks only, and this machine is ${CMAKE_SYSTEM_PROCESSOR}.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(PROFD_TESTS "Build the tests, their workloads and the benchmarks" OFF)
option(PROFD_WERROR "Treat compiler warnings as errors" OFF)
set(PROFD_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)

add_subdirectory(bpf)
add_subdirectory(lib)
add_subdirectory(daemon)
add_subdirectory(cli)

if(PROFD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
