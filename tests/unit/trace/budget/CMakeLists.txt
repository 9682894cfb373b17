heaptap_tests(budget unit heaptap_budget)
