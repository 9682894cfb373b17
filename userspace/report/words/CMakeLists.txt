heaptap_library(words heaptap_views)
