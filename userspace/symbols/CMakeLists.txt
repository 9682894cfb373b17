pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf)
find_library(IBERTY_LIBRARY iberty REQUIRED)

heaptap_library(symbols heaptap_unwind)
target_link_libraries(heaptap_symbols PRIVATE PkgConfig::libdw ${IBERTY_LIBRARY})
