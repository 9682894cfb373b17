heaptap_library(process heaptap_base)
