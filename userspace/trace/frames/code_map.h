#pragma once

#include <map>
#include <memory>

#include "system/process/mappings.h"
#include "trace/frames/loaded_file.h"

namespace heaptap {

/// The executable mappings of one image, as of the event being handled. The kernel reports no unmapping, so a region
/// stays until another takes its addresses, or until it is missing from two readings of /proc in a row.
class CodeMap {
  public:
    struct Region {
        std::uint64_t start = 0;
        std::uint64_t end = 0;
        std::uint64_t file_offset = 0;
        std::shared_ptr<LoadedFile> file;  // null for anonymous memory
        std::uint64_t inode = 0;
        bool moved = false;        // a copy of the file's code is mapped there
        bool unconfirmed = false;  // missing from the last reading of /proc
    };

    void add(const Region& region);
    /// Begins a reading of /proc.
    void age();
    /// Returns whether the map has this mapping already.
    bool confirm(const Mapping& mapping);

    [[nodiscard]] bool any_within(std::uint64_t start, std::uint64_t end, bool (*test)(const Region&)) const;
    [[nodiscard]] std::shared_ptr<LoadedFile> file_with_inode(std::uint64_t inode) const;
    [[nodiscard]] const Region* find(std::uint64_t address) const;
    [[nodiscard]] const std::map<std::uint64_t, Region>& regions() const { return by_end_; }
    /// Each mapped file once, in order of address.
    [[nodiscard]] std::vector<std::shared_ptr<LoadedFile>> files() const;

  private:
    std::map<std::uint64_t, Region> by_end_;
};

}  // namespace heaptap
