# From the bottom up: a folder may link only those before it, which heaptap_library checks.
foreach(folder
        base snapshot growth callers
        system/arch system/process system/cgroup system/service system/helper
        binary/elf binary/unwind binary/symbols binary/types
        heap/allocators heap/runtimes heap/census heap/looks
        trace/probes trace/files trace/kernel trace/ledger trace/budget trace/frames trace/sources trace/tracer
        explain
        report/views report/words report/text report/html report/export
        daemon/http daemon)
    add_subdirectory(${folder})
endforeach()
