heaptap_tests(ledger unit heaptap_ledger rapidcheck)
