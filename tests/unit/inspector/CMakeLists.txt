heaptap_tests(answers unit heaptap_inspector)
