find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

heaptap_library(export heaptap_html)
target_include_directories(heaptap_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
