# heaptap_headers(TARGET SCOPE NAME FOLDER) lets TARGET and whatever links it include FOLDER's files as "NAME/...". No
# parent folder is ever on the include path, so including a header of a target that is not linked fails to compile.
function(heaptap_headers target scope name folder)
    set(root ${PROJECT_BINARY_DIR}/include/${target})
    cmake_path(GET name PARENT_PATH parent)
    file(MAKE_DIRECTORY ${root}/${parent})
    file(CREATE_LINK ${folder} ${root}/${name} SYMBOLIC)
    target_include_directories(${target} ${scope} ${root})
endfunction()

# Parsing the standard library is most of the work of compiling a small file, so it is done once.
set(heaptap_common_headers <algorithm> <chrono> <deque> <functional> <map> <memory> <mutex> <optional> <random> <set>
    <span> <string> <thread> <unordered_map> <vector> <fmt/format.h>)

# heaptap_one_unit(TARGET) joins the target's sources, so that the compiler and clang-tidy go through its templates and
# headers once. Names in anonymous namespaces must therefore differ within a target.
function(heaptap_one_unit target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# heaptap_library(NAME DEPENDENCY...) makes the target heaptap_NAME from the sources of the current folder.
function(heaptap_library name)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
    file(GLOB inner_libraries */CMakeLists.txt)
    foreach(inner IN LISTS inner_libraries)
        cmake_path(GET inner PARENT_PATH inner)
        list(FILTER sources EXCLUDE REGEX "^${inner}/")
    endforeach()
    foreach(dependency IN LISTS ARGN)
        if(NOT TARGET ${dependency})
            message(FATAL_ERROR "heaptap_${name} may not use ${dependency}, which is above it.")
        endif()
    endforeach()
    add_library(heaptap_${name} STATIC ${sources})
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
    string(REGEX REPLACE "^userspace/" "" folder ${folder})
    heaptap_headers(heaptap_${name} PUBLIC ${folder} ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(heaptap_${name} PUBLIC ${ARGN})
    heaptap_one_unit(heaptap_${name})
    if(name STREQUAL base)
        target_precompile_headers(heaptap_base PRIVATE ${heaptap_common_headers})
    else()
        target_precompile_headers(heaptap_${name} REUSE_FROM heaptap_base)
    endif()
endfunction()
