# Tests that trace or disturb the whole system. They are built here, hidden from ctest, and run by tests/vm/run.
add_library(guest_main STATIC guest_main.cpp)
heaptap_test_code(guest_main)
target_link_libraries(guest_main PUBLIC test_support GTest::gmock)

# heaptap_guest_tests(NAME DEPENDENCY...) makes the program NAME_tests from the sources of the current folder.
function(heaptap_guest_tests name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name}_tests ${sources})
    heaptap_test_code(${name}_tests)
    target_link_libraries(${name}_tests PRIVATE guest_main ${ARGN})
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
    cmake_path(GET part PARENT_PATH folder)
    add_subdirectory(${folder})
    get_directory_property(registered DIRECTORY ${folder} TEST_INCLUDE_FILES)
    if(registered)
        message(FATAL_ERROR "${part} would run its tests on the host. Use heaptap_guest_tests.")
    endif()
endforeach()
