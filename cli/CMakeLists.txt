find_package(CLI11 REQUIRED)

add_subdirectory(top)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(heaptap ${sources})
set_target_properties(heaptap PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
heaptap_headers(heaptap PRIVATE cli ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(heaptap PRIVATE HEAPTAP_VERSION="${PROJECT_VERSION}" HEAPTAP_STATIC=$<BOOL:${HEAPTAP_STATIC}>)
heaptap_one_unit(heaptap)
# Nothing here is hot, and CLI11's templates take three times as long to compile when optimised.
target_compile_options(heaptap PRIVATE -O0)
target_link_libraries(heaptap PRIVATE CLI11::CLI11 heaptap_top)
if(HEAPTAP_STATIC)
    target_link_options(heaptap PRIVATE -static-pie -Wl,--gc-sections,-z,now
        -Wl,--dependency-file=${PROJECT_BINARY_DIR}/linked.d) # for the licences
endif()
