pkg_check_modules(fuse3 REQUIRED IMPORTED_TARGET fuse3)
traced_program(fuse_mirror ${CMAKE_CURRENT_LIST_DIR}/fuse_mirror.c OPTIONS -Wno-unused-parameter LINK PkgConfig::fuse3)
