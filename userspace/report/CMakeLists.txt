find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

heaptap_library(report heaptap_analysis)
target_include_directories(heaptap_report SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

# page.html names its parts like @style.css@, and is compiled in with them.
foreach(part IN ITEMS style.css common.js choice.js answer.js timeline.js call_tree.js flame.js stacks.js main.js
        page.html)
    file(READ html/${part} ${part})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/${part})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
configure_file(html/page.cpp.in page.cpp @ONLY)
target_sources(heaptap_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
