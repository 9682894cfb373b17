pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf)
heaptap_tests(tracing integration test_tracing test_daemon heaptap_bpf PkgConfig::libbpf)
