# heaptap_library(NAME DEPENDENCY...) makes the target heaptap_NAME from the sources of the current folder.
function(heaptap_library name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    add_library(heaptap_${name} STATIC ${sources})
    target_include_directories(heaptap_${name} PUBLIC ${PROJECT_SOURCE_DIR}/userspace ${PROJECT_SOURCE_DIR})
    target_link_libraries(heaptap_${name} PUBLIC ${ARGN})
endfunction()
