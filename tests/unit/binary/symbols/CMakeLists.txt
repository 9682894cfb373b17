# BCC gives a second opinion.
find_library(BCC_LIBRARY bcc REQUIRED)

heaptap_tests(symbols unit test_binary ${BCC_LIBRARY})
