find_package(nlohmann_json REQUIRED)

heaptap_tests(report integration sample_snapshots heaptap_probes heaptap_symbols nlohmann_json::nlohmann_json)
add_dependencies(report_tests heaptap stripped_later)

add_executable(stripped_later programs/stripped_later.c)
target_compile_options(stripped_later PRIVATE -O2 -g -fno-sanitize=all)
target_link_options(stripped_later PRIVATE -no-pie -Wl,--build-id -fno-sanitize=all)
set_target_properties(stripped_later PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)
