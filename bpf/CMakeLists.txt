find_program(BPF_CLANG clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)
add_custom_command(
    OUTPUT heaptap.bpf.o heaptap.skel.h
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall $<$<BOOL:${HEAPTAP_WERROR}>:-Werror> -D__TARGET_ARCH_x86
        -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR} -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
        -c ${CMAKE_CURRENT_SOURCE_DIR}/heaptap.bpf.c -o heaptap.bpf.o
    COMMAND ${BPFTOOL} gen skeleton heaptap.bpf.o name heaptap_bpf > heaptap.skel.h
    DEPENDS heaptap.bpf.c ${headers}
    COMMAND_EXPAND_LISTS)
add_custom_target(bpf_skeleton DEPENDS heaptap.skel.h)

add_library(heaptap_bpf INTERFACE)
add_dependencies(heaptap_bpf bpf_skeleton)
target_include_directories(heaptap_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})

# The headers that also compile for the host.
add_library(heaptap_abi INTERFACE)
heaptap_headers(heaptap_abi INTERFACE bpf ${CMAKE_CURRENT_SOURCE_DIR})
