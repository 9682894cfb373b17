pkg_check_modules(libseccomp REQUIRED IMPORTED_TARGET libseccomp)
find_package(ZLIB REQUIRED)

heaptap_library(helper heaptap_process)
target_link_libraries(heaptap_helper PRIVATE PkgConfig::libseccomp ZLIB::ZLIB)
