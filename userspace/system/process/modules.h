// The programs and libraries that a process has loaded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "system/process/memory.h"

namespace heaptap {

/// A module's address range, up to the end of its .bss.
struct LoadedModule : AddressRange {
    std::string path;
};

inline std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// In order of address.
std::vector<LoadedModule> find_modules(MemoryReader& memory);

}  // namespace heaptap
