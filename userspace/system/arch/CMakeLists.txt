heaptap_library(arch heaptap_abi heaptap_base)

# Only this CPU's folder is compiled.
get_target_property(sources heaptap_arch SOURCES)
list(FILTER sources INCLUDE REGEX "/${CMAKE_SYSTEM_PROCESSOR}/[^/]*$")
set_target_properties(heaptap_arch PROPERTIES SOURCES "${sources}")

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    find_library(ZYDIS_LIBRARY Zydis REQUIRED)
    target_link_libraries(heaptap_arch PRIVATE ${ZYDIS_LIBRARY})
endif()
