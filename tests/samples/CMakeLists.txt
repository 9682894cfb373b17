add_library(sample_snapshots STATIC snapshots.cpp)
target_include_directories(sample_snapshots PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(sample_snapshots PRIVATE -O0)
target_link_libraries(sample_snapshots PUBLIC heaptap_export)
