find_library(NCURSES_LIBRARY ncursesw REQUIRED)
find_library(TINFO_LIBRARY tinfo REQUIRED)

heaptap_library(top heaptap_daemon)
target_link_libraries(heaptap_top PRIVATE ${NCURSES_LIBRARY} ${TINFO_LIBRARY})
