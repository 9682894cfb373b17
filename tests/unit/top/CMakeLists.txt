heaptap_tests(top unit heaptap_top sample_snapshots)
