find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

heaptap_library(export heaptap_ledger)
target_include_directories(heaptap_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_link_libraries(heaptap_export PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)

# page.html names its parts like @style.css@, and is compiled in with them.
foreach(part IN ITEMS style.css common.js timeline.js call_tree.js flame.js main.js page.html)
    file(READ html/${part} ${part})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/${part})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
configure_file(html/page.cpp.in page.cpp @ONLY)
target_sources(heaptap_export PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
