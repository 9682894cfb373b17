heaptap_library(text heaptap_words)
