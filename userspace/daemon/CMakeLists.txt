pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

heaptap_library(daemon heaptap_report heaptap_tracer)
target_link_libraries(heaptap_daemon PRIVATE PkgConfig::httplib PkgConfig::prometheus)
