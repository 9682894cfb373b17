#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

/// The places from which the allocators of one process take their options.
struct ProcessSettings {
    std::vector<std::string> environment;  // NAME=VALUE, as in /proc/PID/environ
    std::string options_link_target;       // of options_link(), under the process's root; empty if there is none
    std::vector<std::string> compiled_in;  // FilePlan::settings of every file that the process maps

    /// Empty if it is not set.
    [[nodiscard]] std::string_view variable(std::string_view name) const {
        for (const std::string_view entry : environment) {
            if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
                return entry.substr(name.size() + 1);
            }
        }
        return {};
    }

    [[nodiscard]] bool has_compiled_in(std::string_view setting) const {
        return std::find(compiled_in.begin(), compiled_in.end(), setting) != compiled_in.end();
    }
};

}  // namespace heaptap
