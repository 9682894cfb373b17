#pragma once

#include <fmt/core.h>

#include <sstream>

#include "system/process/proc_files.h"

namespace heaptap::test {

/// The children of all threads of `parent`.
inline std::vector<Pid> list_children(Pid parent) {
    std::vector<Pid> found;
    for (const Pid thread : list_threads(parent)) {
        const std::string path = proc_path(parent, fmt::format("task/{}/children", raw(thread)));
        std::istringstream children(read_file_start(path).value_or(""));
        for (int child = 0; children >> child;) found.push_back(Pid{child});
    }
    return found;
}

inline std::vector<Pid> descendants_of(Pid parent) {
    std::vector<Pid> found;
    for (const Pid child : list_children(parent)) {
        found.push_back(child);
        for (const Pid further : descendants_of(child)) found.push_back(further);
    }
    return found;
}

}  // namespace heaptap::test
