# Programs that keep an allocator or the kernel busy, and report what it cost them.
foreach(name bystander churn crowded leaky_service page_faults redis_client system_work)
    traced_program(${name} ${CMAKE_CURRENT_LIST_DIR}/${name}.c)
endforeach()
