find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

# heaptap_tests(NAME LABEL DEPENDENCY...) makes the test program NAME_tests from the sources of the current folder.
function(heaptap_tests name label)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name}_tests ${sources})
    target_compile_options(${name}_tests PRIVATE -O0)
    list(LENGTH sources count)
    if(count GREATER 3)
        target_precompile_headers(${name}_tests PRIVATE <gmock/gmock.h> <filesystem>)
    endif()
    target_link_libraries(${name}_tests PRIVATE test_support GTest::gmock_main ${ARGN})
    gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 TEST_PREFIX ${name}.
        PROPERTIES LABELS ${label} TIMEOUT 300 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt unit/*/CMakeLists.txt integration/*/CMakeLists.txt)
foreach(part IN LISTS parts)
    cmake_path(GET part PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
