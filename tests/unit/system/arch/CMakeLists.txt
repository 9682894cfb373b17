heaptap_tests(aarch64 unit heaptap_probes)
