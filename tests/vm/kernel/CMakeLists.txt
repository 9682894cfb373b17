heaptap_guest_tests(kernel)
add_dependencies(kernel_tests heaptap)
