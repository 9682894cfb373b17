heaptap_tests(callers unit sample_snapshots rapidcheck)
