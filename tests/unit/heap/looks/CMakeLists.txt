heaptap_tests(looks unit heaptap_looks)
