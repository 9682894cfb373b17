# Files for the tests of userspace/binary to read. None of them is traced.
set(here ${CMAKE_CURRENT_LIST_DIR})

traced_program(binary_shop ${here}/shop.cpp)
traced_program(binary_static_glibc ${here}/allocate.cpp LINK -static)
traced_program(binary_static_jemalloc ${here}/allocate.cpp LINK -static -l:libjemalloc_pic.a m)
traced_program(binary_jemalloc_plain_new ${here}/allocate.cpp
    LINK -static -Wl,--undefined=_Znwm,--undefined=_ZdlPvm -lstdc++ -l:libjemalloc_pic.a m)
