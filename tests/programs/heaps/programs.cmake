# A heap whose every block is known, for the tests of the allocators' tables. All are stripped.
set(known_heap ${CMAKE_CURRENT_LIST_DIR}/known_heap.c)
traced_program(known_heap ${known_heap} LINK -s)
traced_program(known_heap_jemalloc ${known_heap} LINK -s -l:libjemalloc_pic.a m)
program_by_command(known_heap_musl ${known_heap} ${MUSL_GCC} -O2 -s -fno-builtin)
program_by_command(known_heap_musl_static ${known_heap} ${MUSL_GCC} -O2 -s -fno-builtin -static)
