# `cmake --install`, and the Debian package that CPack makes of it.
include(GNUInstallDirs)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

install(TARGETS heaptap)
install(FILES ${packaging}/completions/heaptap.bash
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME heaptap)
install(FILES ${packaging}/completions/heaptap.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES ${packaging}/grafana/dashboard.json ${packaging}/prometheus/alerts.yml
    DESTINATION ${CMAKE_INSTALL_DATADIR}/heaptap)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(CODE "
    set(staging [[${PROJECT_BINARY_DIR}/packaging]])
    set(bindir [[${CMAKE_INSTALL_BINDIR}]])
    set(datadir [[${CMAKE_INSTALL_DATADIR}]])
    set(docdir [[${CMAKE_INSTALL_DOCDIR}]])
    set(mandir [[${CMAKE_INSTALL_MANDIR}]])
    set(version ${PROJECT_VERSION})
    include([[${packaging}/install.cmake]])")

set(CPACK_GENERATOR DEB)
set(CPACK_SET_DESTDIR ON) # so that install.cmake sees the real prefix
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The heaptap authors")
set(CPACK_PACKAGE_DESCRIPTION "Shows which lines of code make a running process's memory grow, within an
enforced overhead budget and without a restart. It needs Linux 6.1 or later.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libc6-dbg)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/debian/*)
include(CPack)
