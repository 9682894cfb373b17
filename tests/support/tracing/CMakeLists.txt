# For tests that run the heaptap binary and read its snapshot.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_tracing STATIC ${sources})
heaptap_test_code(test_tracing)
target_link_libraries(test_tracing PUBLIC test_support heaptap_export GTest::gtest)
add_dependencies(test_tracing heaptap test_programs)
