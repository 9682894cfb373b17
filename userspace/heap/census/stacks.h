// Recognises the stacks of threads, also of those that have ended and were never joined.
#pragma once

#include <map>
#include <optional>

#include "heap/census/pass.h"

namespace heaptap::census {

struct ThreadStack : AddressRange {
    std::uint64_t live_start = 0;
    std::optional<Pid> thread;
    bool has_ended = false;
};

class StackFinder {
  public:
    StackFinder(MemoryReader& memory, const std::vector<ThreadState>& threads);

    /// Returns stacks in order of address. `range` is part of `mapping`, in which the kernel may have merged stacks
    /// with other memory. Stacks also merge with each other if their guards are not separate mappings (from glibc 2.42
    /// on Linux 6.13).
    std::vector<ThreadStack> find(const Mapping& mapping, AddressRange range);

  private:
    /// The stack that ends at `end`, if one does.
    std::optional<ThreadStack> ending_at(std::uint64_t end, AddressRange range);
    void find_live_part(ThreadStack& stack) const;

    MemoryReader& memory_;
    const std::vector<ThreadState>& threads_;
    std::map<std::uint64_t, Pid> stack_pointers_;
};

}  // namespace heaptap::census
