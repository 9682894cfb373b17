heaptap_tests(process unit heaptap_service)
