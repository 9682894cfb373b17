pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

heaptap_library(daemon heaptap_export)
target_link_libraries(heaptap_daemon PRIVATE PkgConfig::httplib)
