find_package(nlohmann_json REQUIRED)

heaptap_library(service heaptap_cgroup)
target_link_libraries(heaptap_service PRIVATE nlohmann_json::nlohmann_json)
