# Two builds of one service, which differ in the name of the function that leaks.
traced_program(daemon_service ${CMAKE_CURRENT_LIST_DIR}/service.c OPTIONS -DLEAK=remember_session)
traced_program(daemon_other_service ${CMAKE_CURRENT_LIST_DIR}/service.c OPTIONS -DLEAK=remember_order)
