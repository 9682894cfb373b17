pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

heaptap_library(daemon heaptap_explain heaptap_export heaptap_http)
target_link_libraries(heaptap_daemon PRIVATE PkgConfig::prometheus)
