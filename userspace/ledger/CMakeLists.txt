heaptap_library(ledger heaptap_base)
