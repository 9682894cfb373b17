// What the files that a process has loaded hold. Each is read once.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "census/runtimes/runtime_finder.h"

namespace heaptap::census {

class Software {
  public:
    /// Call it first in each pass, before the sizes of mappings are read. A runtime can free memory at any moment, and
    /// its pages must not have been counted by then, since nothing shows any more whose they were.
    void update(MemoryReader& memory, const Request& request);
    /// The memory of the allocators' heaps, in order. The next pass does not search it.
    void note_heaps(const std::vector<AddressRange>& claimed) { claimed_ = claimed; }

    [[nodiscard]] const std::vector<Module>& modules() const { return modules_; }
    /// Its regions are in order, and do not overlap.
    [[nodiscard]] const RuntimeMap& runtimes() const { return runtimes_; }

  private:
    struct Contents {
        std::vector<std::unique_ptr<RuntimeFinder>> runtimes;
    };
    using Place = std::pair<std::uint64_t, std::string>;  // a module's start and path

    static Contents guess_contents(const Module& module);
    static Contents read_contents(const Module& module, Fd file);
    void read_new_files(MemoryReader& memory, const Request& request);

    std::vector<Module> modules_;
    std::vector<AddressRange> claimed_;
    RuntimeMap runtimes_;
    std::map<Place, Contents> contents_;
};

}  // namespace heaptap::census
