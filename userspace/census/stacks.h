// Recognises the stacks of threads, also of those that have ended and were never joined.
#pragma once

#include <map>
#include <optional>

#include "census/pass.h"

namespace heaptap::census {

struct Stack {
    std::uint64_t live_start = 0;
    std::uint64_t end = 0;
    std::optional<Pid> thread;
    bool has_ended = false;
};

class StackFinder {
  public:
    StackFinder(MemoryReader& memory, const std::vector<ThreadState>& threads);

    /// `range` is a part of `mapping`, which the kernel may have merged with what lies above the stack.
    std::optional<Stack> at_start_of(const Mapping& mapping, AddressRange range);

  private:
    std::optional<std::uint64_t> descriptor_below(std::uint64_t end);
    std::optional<Stack> of_pthread(AddressRange range);

    MemoryReader& memory_;
    const std::vector<ThreadState>& threads_;
    std::map<std::uint64_t, Pid> stack_pointers_;
};

}  // namespace heaptap::census
