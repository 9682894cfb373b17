# Programs for the tests to trace. Built as distributions build: optimised, and without frame pointers.

# traced_program(NAME SOURCE [LIBRARY] [OPTIONS flag...] [LINK item...])
function(traced_program name source)
    cmake_parse_arguments(PARSE_ARGV 2 arg "LIBRARY" "" "OPTIONS;LINK")
    if(arg_LIBRARY)
        add_library(${name} MODULE ${source})
        set_target_properties(${name} PROPERTIES PREFIX "")
    else()
        add_executable(${name} ${source})
    endif()
    target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
    target_compile_options(${name} PRIVATE -O2 -g -fomit-frame-pointer -fno-builtin -fno-optimize-sibling-calls
        -fno-sanitize=all ${arg_OPTIONS})
    target_link_options(${name} PRIVATE -fno-sanitize=all)
    target_link_libraries(${name} PRIVATE Threads::Threads ${arg_LINK})
    add_dependencies(test_programs ${name})
endfunction()

add_custom_target(test_programs)

file(GLOB groups CONFIGURE_DEPENDS */programs.cmake)
foreach(group IN LISTS groups)
    include(${group})
endforeach()
