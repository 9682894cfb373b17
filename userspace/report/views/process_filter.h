#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

/// Whether `process` is called `name`, allowing for the kernel's truncation of names.
inline bool has_comm(const Process& process, std::string_view name) {
    constexpr std::size_t kMaxCommBytes = 15;
    return process.comm == name || process.comm == name.substr(0, kMaxCommBytes);
}

/// Picks processes out of a snapshot: those that match a pid, if any is given, and a name, if any is given.
struct ProcessFilter {
    std::vector<Pid> pids;
    std::vector<std::string> comms;

    [[nodiscard]] bool admits(const Process& process) const {
        const auto is_called = [&](const std::string& name) { return has_comm(process, name); };
        return (pids.empty() || std::ranges::count(pids, process.pid) > 0) &&
               (comms.empty() || std::ranges::any_of(comms, is_called));
    }
};

}  // namespace heaptap
