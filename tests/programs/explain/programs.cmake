traced_program(explain_shop ${CMAKE_CURRENT_LIST_DIR}/shop.cpp)
traced_program(explain_outside ${CMAKE_CURRENT_LIST_DIR}/outside.c)
traced_program(explain_old_kernel ${CMAKE_CURRENT_LIST_DIR}/old_kernel.c)
traced_program(explain_charged ${CMAKE_CURRENT_LIST_DIR}/charged.c)
