pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf)
heaptap_library(kernel heaptap_arch heaptap_helper)
target_link_libraries(heaptap_kernel PRIVATE heaptap_bpf PkgConfig::libbpf)
