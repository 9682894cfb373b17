traced_program(glibc_heaps ${CMAKE_CURRENT_LIST_DIR}/glibc_heaps.c)
traced_program(glibc_heaps_static ${CMAKE_CURRENT_LIST_DIR}/glibc_heaps.c LINK -static -s)
traced_program(holders ${CMAKE_CURRENT_LIST_DIR}/holders.cpp LINK -s)
traced_program(many_blocks ${CMAKE_CURRENT_LIST_DIR}/many_blocks.c)
