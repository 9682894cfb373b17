find_package(nlohmann_json REQUIRED)

heaptap_library(snapshot heaptap_base)
target_link_libraries(heaptap_snapshot PRIVATE nlohmann_json::nlohmann_json)
