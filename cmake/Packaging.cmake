# `cmake --install`, and the packages that CPack makes of it for scripts/portable.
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

if(NOT HEAPTAP_STATIC)
    return()
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(CPACK_SET_DESTDIR ON) # so that install.cmake sees the real prefix
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The heaptap authors")
set(CPACK_PACKAGE_VENDOR "The heaptap authors")
set(CPACK_PACKAGE_DESCRIPTION "Shows which lines of code make a running process's memory grow, within an
enforced overhead budget and without a restart. Stacks need Linux 5.10 or later.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
string(REPLACE x86_64 amd64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CPACK_DEBIAN_PACKAGE_ARCHITECTURE})
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "debuginfod, libc6-dbg")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/debian/*)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_LICENSE "MIT AND BSD-2-Clause AND BSD-3-Clause AND LGPL-2.1-or-later AND LGPL-3.0-or-later")
set(CPACK_RPM_PACKAGE_AUTOREQPROV OFF)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_COMPRESSION_TYPE gzip) # Amazon Linux 2 reads no zstd
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none")
set(CPACK_RPM_USER_FILELIST "%config(noreplace) /etc/heaptap/heaptap.conf")
foreach(folder lib/systemd lib/systemd/system share/bash-completion share/bash-completion/completions share/fish
        share/fish/vendor_completions.d share/man share/man/man1 share/zsh share/zsh/site-functions)
    list(APPEND CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/${folder})
endforeach()
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${packaging}/rpm/preun)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${packaging}/rpm/postun)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
