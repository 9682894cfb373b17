find_package(ZLIB REQUIRED)

heaptap_library(base fmt::fmt Threads::Threads)
target_link_libraries(heaptap_base PRIVATE ZLIB::ZLIB)
