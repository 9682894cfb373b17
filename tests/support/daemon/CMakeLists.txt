# For tests that talk to the daemon or to its parts.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_daemon STATIC ${sources})
heaptap_test_code(test_daemon)
target_link_libraries(test_daemon PUBLIC test_support heaptap_daemon)
