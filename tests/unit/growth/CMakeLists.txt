heaptap_tests(growth unit heaptap_growth)
