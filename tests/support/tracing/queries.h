// Questions that tests ask of a snapshot. Results point into it. A site "holds" a function that is anywhere in its
// stack.
#pragma once

#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap::test {

struct Counts {
    std::uint64_t allocations = 0;
    Bytes allocated_bytes = 0;
    std::uint64_t live_blocks = 0;
    Bytes live_bytes = 0;

    Counts& operator+=(const Counts& other);
    bool operator==(const Counts&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Counts& counts);

template <typename SiteOrHeap>
Counts counts_of(const SiteOrHeap& figures) {
    return {figures.allocations, figures.allocated_bytes, figures.live_blocks, figures.live_bytes};
}

/// Innermost first, with `?` for a frame that has no name.
std::vector<std::string> functions_in(const Snapshot& snapshot, const Stack& stack);
bool holds(const Snapshot& snapshot, const Stack& stack, std::string_view function);

std::vector<const Site*> sites_holding(const Snapshot& snapshot, std::string_view function);
Counts sum_over(const Snapshot& snapshot, std::string_view function);
Bytes share_of_peak(const Snapshot& snapshot, std::string_view function);

/// The one program image with a site that holds `function`. Throws if there are none or several.
const Process& process_holding(const Snapshot& snapshot, std::string_view function);
/// The one program image of that name, apart from forked copies. Throws if there are none or several.
const Process& process_named(const Snapshot& snapshot, std::string_view comm);
/// Throws, with heaptap's reason, if there is none.
const Heap& heap_of(const Process& process);

}  // namespace heaptap::test
