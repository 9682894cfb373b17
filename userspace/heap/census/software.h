// The runtimes and allocators in the files that a process has loaded. Each file is read once.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "heap/census/held_allocators.h"
#include "heap/census/inventory.h"
#include "heap/runtimes/runtime.h"

namespace heaptap::census {

class Software {
  public:
    Software() = default;
    /// Finds only the addresses of the modules, and reads no files.
    explicit Software(MemoryReader& memory) : modules_(find_modules(memory)) {}

    /// Call first in each pass, before the sizes of mappings are read. A runtime can free memory at any moment, and
    /// pages that were counted before that could not be attributed to it afterwards.
    void update(MemoryReader& memory, const Request& request);
    /// Call after the heaps have been walked. The next pass skips the heaps when it searches for runtimes' memory.
    void note_heaps(MemoryReader& memory, const Inventory& inventory);

    [[nodiscard]] const std::vector<LoadedModule>& modules() const { return modules_; }
    /// The regions are sorted, and do not overlap.
    [[nodiscard]] const RuntimeMap& runtimes() const { return runtimes_; }
    /// Allocators that are in use, but whose heaps were not found.
    [[nodiscard]] const std::vector<std::string>& unread_allocators() const { return unread_allocators_; }

  private:
    struct Contents {
        std::vector<std::unique_ptr<MemoryFinder>> runtimes;
        std::vector<HeldAllocator> allocators;
    };
    using Place = std::pair<std::uint64_t, std::string>;  // a module's start and path

    static Contents guess_contents(const LoadedModule& module);
    static Contents read_contents(const LoadedModule& module, Fd file);
    void read_new_files(MemoryReader& memory, const Request& request);

    std::vector<LoadedModule> modules_;
    std::vector<AddressRange> claimed_;
    RuntimeMap runtimes_;
    std::vector<std::string> unread_allocators_;
    std::map<Place, Contents> contents_;
};

}  // namespace heaptap::census
