find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# heaptap_test_code(TARGET) compiles test code quickly: unoptimised, and with the headers that test_support precompiles.
function(heaptap_test_code target)
    target_compile_options(${target} PRIVATE -O0)
    target_link_libraries(${target} PRIVATE GTest::gmock)
    target_compile_definitions(${target} PRIVATE SYSTEM_LIBRARIES="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
    heaptap_one_unit(${target})
    if(target STREQUAL test_support)
        target_precompile_headers(test_support PRIVATE ${heaptap_common_headers} <filesystem> <gmock/gmock.h>)
    else()
        target_precompile_headers(${target} REUSE_FROM test_support)
    endif()
endfunction()

# heaptap_tests(NAME LABEL DEPENDENCY...) makes the test program NAME_tests from the sources of the current folder.
function(heaptap_tests name label)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name}_tests ${sources})
    heaptap_test_code(${name}_tests)
    target_link_libraries(${name}_tests PRIVATE test_support GTest::gmock_main ${ARGN})
    gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX ${name}.
        PROPERTIES LABELS ${label} TIMEOUT 300 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

set(HEAPTAP_PROGRAMS_BUILD ${PROJECT_BINARY_DIR} CACHE PATH "The build folder whose tests/programs the tests use")

# heaptap_needs_programs(TARGET PROGRAM...) builds the programs with TARGET, unless another build folder provides them.
function(heaptap_needs_programs target)
    if(HEAPTAP_PROGRAMS_BUILD STREQUAL PROJECT_BINARY_DIR)
        add_dependencies(${target} ${ARGN})
    endif()
endfunction()

add_subdirectory(support)
file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt unit/*/CMakeLists.txt unit/*/*/CMakeLists.txt integration/*/CMakeLists.txt)
list(REMOVE_ITEM parts ${CMAKE_CURRENT_SOURCE_DIR}/support/CMakeLists.txt)
if(CMAKE_CROSSCOMPILING) # only what depends on the CPU, to run in guests
    list(FILTER parts INCLUDE REGEX "/(programs|vm|unit/(system/arch|heap/.*)|integration/(cases|explain|names|census|tracing))/CMakeLists.txt$")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    list(FILTER parts EXCLUDE REGEX "/unit/system/arch/CMakeLists.txt$")
endif()
foreach(part IN LISTS parts)
    cmake_path(GET part PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
