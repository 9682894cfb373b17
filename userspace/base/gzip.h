#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace heaptap {

bool is_gzip(std::string_view data);
std::string gzip(std::string_view data);
/// Throws Error if `data` is damaged or unpacks to more than `limit` bytes.
std::string gunzip(std::string_view data, std::size_t limit);

}  // namespace heaptap
