// What the files that a process has loaded hold. Each is read once.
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
    /// Knows where the modules are, and nothing of what they hold.
    explicit Software(MemoryReader& memory) : modules_(find_modules(memory)) {}

    /// Call it first in each pass, before the sizes of mappings are read. A runtime can free memory at any moment, and
    /// its pages must not have been counted by then, since nothing shows any more whose they were.
    void update(MemoryReader& memory, const Request& request);
    /// Call it once the heaps have been walked. The next pass does not search them for runtimes.
    void note_heaps(MemoryReader& memory, const Inventory& inventory);

    [[nodiscard]] const std::vector<LoadedModule>& modules() const { return modules_; }
    /// Its regions are in order, and do not overlap.
    [[nodiscard]] const RuntimeMap& runtimes() const { return runtimes_; }
    /// Those that are in use, and whose heaps were not found.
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
