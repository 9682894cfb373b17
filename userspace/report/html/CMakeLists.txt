heaptap_library(html heaptap_text)

# page.html refers to its parts like @style.css@. They are substituted, and the result is compiled in.
foreach(part IN ITEMS style.css common.js choice.js answer.js timeline.js call_tree.js flame.js stacks.js main.js
        page.html)
    file(READ ${part} ${part})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
configure_file(page.cpp.in page.cpp @ONLY)
target_sources(heaptap_html PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
