file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
heaptap_test_code(test_support)
set_property(SOURCE paths.cpp PROPERTY COMPILE_DEFINITIONS HEAPTAP_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    HEAPTAP_BUILD_DIR="${PROJECT_BINARY_DIR}" HEAPTAP_PROGRAMS_BUILD="${HEAPTAP_PROGRAMS_BUILD}")
target_link_libraries(test_support PUBLIC heaptap_base)
add_subdirectory(daemon)
add_subdirectory(tracing)
