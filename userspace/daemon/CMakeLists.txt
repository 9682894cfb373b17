pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

heaptap_library(daemon heaptap_http heaptap_report heaptap_tracer)
target_link_libraries(heaptap_daemon PRIVATE PkgConfig::prometheus)
