pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf zlib)

heaptap_library(elf heaptap_base)
target_link_libraries(heaptap_elf PRIVATE PkgConfig::libelf)
