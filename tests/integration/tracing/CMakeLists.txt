pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf)
heaptap_tests(tracing integration test_tracing heaptap_bpf PkgConfig::libbpf)
