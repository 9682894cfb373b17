// A config file is lines of `key = value`, as INI and TOML files spell them. docs/daemon.md has the details.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace heaptap {

constexpr std::size_t kMaxConfigBytes = 64 << 10;  // also after unpacking

struct Setting {
    std::string place;                               // FILE:LINE
    std::string key;                                 // in lower case, with dashes for underscores
    std::optional<std::vector<std::string>> values;  // empty after a bare key; several for a list

    /// An error that names the line and the key.
    [[nodiscard]] UsageError error(std::string_view problem) const;
};

/// Both throw UsageError.
std::vector<Setting> parse_config(std::string_view data, const std::string& name);
std::vector<Setting> load_config(const std::string& path);

}  // namespace heaptap
