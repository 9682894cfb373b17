# For tests that talk to the daemon or to its parts.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_daemon STATIC ${sources})
target_compile_options(test_daemon PRIVATE -O0)
target_link_libraries(test_daemon PUBLIC test_support heaptap_daemon)
