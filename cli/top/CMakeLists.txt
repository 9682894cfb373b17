pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)

heaptap_library(top heaptap_export Threads::Threads)
target_link_libraries(heaptap_top PRIVATE heaptap_daemon heaptap_tracer PkgConfig::NCURSES)
