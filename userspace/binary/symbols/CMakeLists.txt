find_library(IBERTY_LIBRARY iberty REQUIRED)

heaptap_library(symbols heaptap_unwind)
target_link_libraries(heaptap_symbols PRIVATE ${IBERTY_LIBRARY})
