# libdw and BCC give second opinions.
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw libelf zlib)
find_library(BCC_LIBRARY bcc REQUIRED)

heaptap_tests(binary unit heaptap_probes heaptap_symbols PkgConfig::libdw ${BCC_LIBRARY})
heaptap_needs_programs(binary_tests
    binary_shop binary_static_glibc binary_static_jemalloc binary_jemalloc_plain_new
    case_usable_sizes build_case_usable_sizes_musl case_inlined_allocator case_inlined_anywhere
    case_own_new_pool case_own_new_wrapper case_stand_in_google
    case_stripped_static build_case_entry_points_musl_static build_case_pure_go)
