heaptap_tests(elf unit test_binary)
