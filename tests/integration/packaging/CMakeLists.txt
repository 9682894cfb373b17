foreach(check capabilities config install metrics options)
    add_test(NAME packaging.${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-${check} ${PROJECT_BINARY_DIR})
endforeach()
add_test(NAME packaging.alerts COMMAND promtool test rules ${CMAKE_CURRENT_SOURCE_DIR}/alerts_test.yml)

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS integration TIMEOUT 300)
