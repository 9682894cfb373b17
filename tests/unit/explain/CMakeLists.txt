heaptap_tests(explain unit heaptap_explain)
