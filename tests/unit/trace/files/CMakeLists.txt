heaptap_tests(answers unit heaptap_files)
