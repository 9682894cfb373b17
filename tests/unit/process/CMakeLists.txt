heaptap_tests(process unit heaptap_process)
