heaptap_tests(unwind unit test_binary)
