#pragma once

#include <map>
#include <memory>

#include "frames/loaded_file.h"

namespace heaptap {

/// The executable mappings of one image, as of the event being handled. The kernel reports no unmapping, so a region
/// stays until another takes its addresses.
class CodeMap {
  public:
    struct Region {
        std::uint64_t start = 0;
        std::uint64_t end = 0;
        std::uint64_t file_offset = 0;
        std::shared_ptr<LoadedFile> file;  // null for anonymous memory
    };

    void add(const Region& region);
    [[nodiscard]] const Region* find(std::uint64_t address) const;
    [[nodiscard]] const std::map<std::uint64_t, Region>& regions() const { return by_end_; }
    /// Each once, in order of address.
    [[nodiscard]] std::vector<std::shared_ptr<LoadedFile>> files() const;

  private:
    std::map<std::uint64_t, Region> by_end_;
};

}  // namespace heaptap
