traced_program(explain_shop ${CMAKE_CURRENT_LIST_DIR}/shop.cpp)
