# NAME_fuzzer.cpp becomes the program NAME_fuzzer, which starts from the files in the build's seeds/NAME.
file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cpp)
set(libraries heaptap_census heaptap_explain heaptap_files heaptap_export heaptap_process heaptap_looks)
include_directories(${PROJECT_SOURCE_DIR}/tests)
set_property(SOURCE heap_tables_fuzzer.cpp PROPERTY COMPILE_DEFINITIONS HEAPTAP_SEEDS="${CMAKE_CURRENT_BINARY_DIR}/seeds")

if(NOT HEAPTAP_FUZZ)
    # Compiled with the tests, so that they keep up with the code they call.
    add_library(fuzzer_objects OBJECT ${sources})
    target_compile_options(fuzzer_objects PRIVATE -O0)
    target_link_libraries(fuzzer_objects PRIVATE ${libraries})
    return()
endif()

file(GLOB seed_sources CONFIGURE_DEPENDS seeds/*)
add_custom_command(OUTPUT seeds.stamp
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/seeds/generate ${CMAKE_CURRENT_BINARY_DIR}/seeds
    COMMAND ${CMAKE_COMMAND} -E touch seeds.stamp
    DEPENDS ${seed_sources} VERBATIM)
add_custom_target(fuzzer_seeds DEPENDS seeds.stamp)

foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(${name} PRIVATE ${libraries})
    add_dependencies(${name} fuzzer_seeds)
endforeach()
target_sources(heap_tables_fuzzer PRIVATE ../support/child.cpp ../support/guest.cpp ../support/paths.cpp)
target_compile_definitions(heap_tables_fuzzer PRIVATE HEAPTAP_SOURCE_DIR="" HEAPTAP_BUILD_DIR="" HEAPTAP_PROGRAMS_BUILD="")
