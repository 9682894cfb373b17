heaptap_tests(cases integration test_tracing)
