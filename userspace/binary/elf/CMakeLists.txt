pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libdw libelf liblzma libzstd zlib)

heaptap_library(elf heaptap_base PkgConfig::elfutils)
