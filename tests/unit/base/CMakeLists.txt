heaptap_tests(base unit heaptap_base)
