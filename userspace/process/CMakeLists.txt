find_package(nlohmann_json REQUIRED)

heaptap_library(process heaptap_base)
target_link_libraries(heaptap_process PRIVATE heaptap_arch heaptap_elf nlohmann_json::nlohmann_json)
