traced_program(estate ${CMAKE_CURRENT_LIST_DIR}/estate.cpp)
traced_program(estate_stripped ${CMAKE_CURRENT_LIST_DIR}/estate.cpp LINK -s)
