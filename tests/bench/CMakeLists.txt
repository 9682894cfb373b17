add_executable(bare_probes bare_probes.cpp)
target_link_libraries(bare_probes PRIVATE heaptap_probes heaptap_symbols heaptap_kernel)

find_package(benchmark REQUIRED)
add_executable(report_bench report_bench.cpp)
target_link_libraries(report_bench PRIVATE sample_snapshots benchmark::benchmark)

add_executable(top_bench top_bench.cpp)
target_link_libraries(top_bench PRIVATE heaptap_top sample_snapshots benchmark::benchmark)
