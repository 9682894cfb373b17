find_package(nlohmann_json REQUIRED)

heaptap_tests(export unit sample_snapshots nlohmann_json::nlohmann_json rapidcheck)
