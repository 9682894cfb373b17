find_package(nlohmann_json REQUIRED)

heaptap_tests(snapshot unit sample_snapshots nlohmann_json::nlohmann_json rapidcheck)
