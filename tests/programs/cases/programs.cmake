# Programs with known answers, which tests/integration/cases holds. case_NAME uses the shared glibc, and
# case_NAME_VARIANT has another allocator linked in.
set(cases ${CMAKE_CURRENT_LIST_DIR})
find_program(GO go REQUIRED)

# program_by_command(NAME SOURCE COMMAND...) is for compilers that CMake does not drive. COMMAND must take -o.
function(program_by_command name source)
    add_custom_command(OUTPUT ${name} COMMAND ${ARGN} -o ${name} ${source} DEPENDS ${source} ${cases}/case.h VERBATIM)
    add_custom_target(build_${name} ALL DEPENDS ${name})
    add_dependencies(test_programs build_${name})
endfunction()

# What musl-gcc does, for any CPU.
file(READ ${CMAKE_SYSROOT}/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-musl/musl-gcc.specs specs)
string(REPLACE "/usr/" "${CMAKE_SYSROOT}/usr/" specs "${specs}")
file(CONFIGURE OUTPUT musl.specs CONTENT "${specs}" @ONLY)
set(MUSL_GCC ${CMAKE_C_COMPILER} -specs ${CMAKE_CURRENT_BINARY_DIR}/musl.specs ${cpu_options})

set(static_jemalloc -l:libjemalloc_pic.a m)

foreach(source entry_points.c realloc.c threads.c fork_exec.c stacks.c nested_sampling.c
               new_delete.cpp bad_alloc.cpp new_handlers.cpp)
    cmake_path(GET source STEM name)
    traced_program(case_${name} ${cases}/${source})
    traced_program(case_${name}_static ${cases}/${source} LINK -static)
    traced_program(case_${name}_jemalloc ${cases}/${source} LINK ${static_jemalloc})
    if(source MATCHES "\\.c$")
        set(musl ${MUSL_GCC} -O2 -g -D_GNU_SOURCE -fomit-frame-pointer -fno-builtin -fno-optimize-sibling-calls)
        program_by_command(case_${name}_musl ${cases}/${source} ${musl})
        program_by_command(case_${name}_musl_static ${cases}/${source} ${musl} -static)
    endif()
endforeach()

foreach(name contended_lock coroutines many max_rss plugins sampling seccomp)
    traced_program(case_${name} ${cases}/${name}.c)
endforeach()
traced_program(case_first_plugin ${cases}/plugins.c LIBRARY OPTIONS -DPLUGIN=first_plugin -DSIZE=1000)
traced_program(case_second_plugin ${cases}/plugins.c LIBRARY OPTIONS -DPLUGIN=second_plugin -DSIZE=2000)
traced_program(case_print_peak ${cases}/print_peak.c LIBRARY)
traced_program(case_stripped_static ${cases}/realloc.c LINK -static -s)

traced_program(case_jemalloc_entries ${cases}/jemalloc_entries.c LINK -l:libjemalloc.so.2)
traced_program(case_jemalloc_entries_static ${cases}/jemalloc_entries.c LINK ${static_jemalloc})
traced_program(case_mimalloc_entries ${cases}/mimalloc_entries.c LINK -l:libmimalloc.so.2)
traced_program(case_tcmalloc_entries ${cases}/tcmalloc_entries.c LINK -l:libtcmalloc_minimal.so.4)
traced_program(case_onetbb_entries ${cases}/onetbb_entries.c LINK -l:libtbbmalloc.so.2)
foreach(name REDIS MIMALLOC GOOGLE)
    string(TOLOWER ${name} lower)
    traced_program(case_stand_in_${lower} ${cases}/stand_in.c OPTIONS -D${name})
endforeach()
traced_program(case_inlined_allocator ${cases}/inlined_allocator.c OPTIONS -foptimize-sibling-calls)
traced_program(case_inlined_anywhere ${cases}/inlined_allocator.c OPTIONS -foptimize-sibling-calls -DUNKNOWN_CALLER)
traced_program(case_own_new_pool ${cases}/own_new.cpp OPTIONS -DPOOL)
traced_program(case_own_new_wrapper ${cases}/own_new.cpp)

traced_program(case_usable_sizes ${cases}/usable_sizes.c)
program_by_command(case_usable_sizes_musl ${cases}/usable_sizes.c ${musl} -DBY_DISTANCE)

add_library(case_lazy_library SHARED ${cases}/lazy_binding.c)
target_compile_options(case_lazy_library PRIVATE -DPLUGIN -O2 -g -fno-builtin -fno-sanitize=all)
target_link_options(case_lazy_library PRIVATE -fno-sanitize=all)
traced_program(case_lazy_binding ${cases}/lazy_binding.c LINK case_lazy_library -Wl,-z,lazy)

set(go_environment ${CMAKE_COMMAND} -E env GOCACHE=${PROJECT_BINARY_DIR}/go-cache GO111MODULE=off GOARCH=${go_cpu})
program_by_command(case_pure_go ${cases}/pure.go ${go_environment} CGO_ENABLED=0 ${GO} build)
program_by_command(case_cgo ${cases}/cgo.go ${go_environment} CGO_ENABLED=1 CC=${CMAKE_C_COMPILER} ${GO} build)

traced_program(case_vfork_heap ${cases}/vfork_heap.c)
traced_program(case_hidden_allocator ${cases}/hidden_allocator.c LINK ${static_jemalloc} -Wl,--exclude-libs,ALL -s)
foreach(name late_allocator sigaltstack wrapper_large_frame)
    traced_program(case_${name} ${cases}/${name}.c)
    traced_program(case_${name}_plugin ${cases}/${name}.c LIBRARY OPTIONS -DPLUGIN)
endforeach()
