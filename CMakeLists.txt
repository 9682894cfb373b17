cmake_minimum_required(VERSION 3.25)
project(heaptap VERSION 0.1.0 DESCRIPTION "eBPF heap tracer for running processes" LANGUAGES C CXX)

include(cmake/Settings.cmake)
include(cmake/Library.cmake)

option(HEAPTAP_FUZZ "Build the fuzzers instead of the tests; needs clang" OFF)
if(HEAPTAP_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_subdirectory(bpf)
add_subdirectory(userspace)
add_subdirectory(cli)
include(cmake/Packaging.cmake)

option(HEAPTAP_TESTS "Build the tests and benchmarks" OFF)
if(HEAPTAP_TESTS)
    enable_testing()
    add_subdirectory(tests)
elseif(HEAPTAP_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
