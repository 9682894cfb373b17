find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

heaptap_library(export heaptap_ledger)
target_link_libraries(heaptap_export PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
