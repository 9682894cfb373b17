find_package(Boost 1.74 CONFIG REQUIRED)

heaptap_library(http heaptap_base)
target_link_libraries(heaptap_http PRIVATE Boost::headers)
# Nothing here is hot, and Boost's templates take three times as long to compile when optimised.
target_compile_options(heaptap_http PRIVATE -O0)
set_target_properties(heaptap_http PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
# One thread runs each io_context, so it needs no fences, which ThreadSanitizer cannot follow.
target_compile_definitions(heaptap_http PRIVATE BOOST_ASIO_DISABLE_FENCED_BLOCK BOOST_BEAST_USE_STD_STRING_VIEW)
