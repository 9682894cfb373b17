find_program(BPF_CLANG clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.h)

# bpf_object(NAME FLAG...) makes NAME.skel.h, which holds the programs as compiled with those flags.
function(bpf_object name)
    add_custom_command(
        OUTPUT ${name}.o ${name}.skel.h
        COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall $<$<BOOL:${HEAPTAP_WERROR}>:-Werror> ${ARGN}
            -D__TARGET_ARCH_${CMAKE_SYSTEM_PROCESSOR} -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -I${PROJECT_SOURCE_DIR}
            --sysroot=${CMAKE_SYSROOT}/ -isystem ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/heaptap.bpf.c -o ${name}.o
        COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${name} > ${name}.skel.h
        DEPENDS heaptap.bpf.c ${headers}
        COMMAND_EXPAND_LISTS)
endfunction()

bpf_object(heaptap_bpf)
bpf_object(basic_bpf -DBASIC_HELPERS)
add_custom_target(bpf_skeleton DEPENDS heaptap_bpf.skel.h basic_bpf.skel.h)

add_library(heaptap_bpf INTERFACE)
add_dependencies(heaptap_bpf bpf_skeleton)
target_include_directories(heaptap_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})

# The headers that also compile for the host.
add_library(heaptap_abi INTERFACE)
heaptap_headers(heaptap_abi INTERFACE bpf ${CMAKE_CURRENT_SOURCE_DIR})
