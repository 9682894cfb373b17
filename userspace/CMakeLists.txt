# From the bottom up: a folder may link only those before it.
foreach(folder base snapshot growth elf arch unwind symbols process runtimes allocators census probes inspector survey
               kernel ledger budget frames explain sources tracer analysis report http daemon)
    add_subdirectory(${folder})
endforeach()
