#pragma once

#include <set>
#include <string>
#include <vector>

#include "process/mappings.h"

namespace heaptap::survey {

/// The opener's own record of the files that the target maps. The walker gets no other program, whatever it asks for.
class MappedFiles {
  public:
    explicit MappedFiles(const std::vector<Mapping>& mappings) {
        for (const Mapping& each : mappings) {
            if (each.inode != 0) files_.emplace(each.path, each.inode);
        }
    }
    /// A core has no inodes.
    explicit MappedFiles(const std::set<std::string>& paths) {
        for (const std::string& path : paths) files_.emplace(path, kAnyInode);
    }

    [[nodiscard]] bool contains(const Mapping& mapping) const {
        return files_.contains({mapping.path, mapping.inode}) || files_.contains({mapping.path, kAnyInode});
    }

  private:
    static constexpr std::uint64_t kAnyInode = 0;

    std::set<std::pair<std::string, std::uint64_t>> files_;
};

}  // namespace heaptap::survey
