find_library(ZYDIS_LIBRARY Zydis REQUIRED)

heaptap_library(arch heaptap_abi heaptap_elf)
target_link_libraries(heaptap_arch PRIVATE ${ZYDIS_LIBRARY})
