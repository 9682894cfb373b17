heaptap_tests(cli integration test_daemon test_tracing)
