pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf zlib)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)

heaptap_library(binary heaptap_base)
target_link_libraries(heaptap_binary PRIVATE PkgConfig::libdw ${ZYDIS_LIBRARY} ${IBERTY_LIBRARY})
