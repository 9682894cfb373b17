# For tests that make and read ELF files.
add_library(test_binary STATIC files.cpp)
heaptap_test_code(test_binary)
target_link_libraries(test_binary PUBLIC test_support heaptap_symbols)
add_dependencies(test_binary binary_shop binary_static_glibc build_case_pure_go)
