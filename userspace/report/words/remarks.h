// The small print of every view: sentences on how far figures can be trusted. All are safe to print.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

/// How to speak of page figures.
struct PageWording {
    std::string_view noun;
    std::string_view none;
    std::string_view remark;
};
constexpr PageWording kTouchedPages{
    "new pages touched", "No page fault was sampled.",
    "Page figures are estimates from sampled faults, and include pages given back since."};
constexpr PageWording kResidentPages{
    "pages still resident", "None of the sampled pages is still resident.",
    "Page figures are estimates from sampled faults, and cover only pages touched while it was traced."};
constexpr PageWording kKernelPages{
    "the kernel's memory", "The kernel has kept none of the pages that it took for it.",
    "The kernel's figures are estimates from sampled pages, and cover only those taken while it was traced."};
const PageWording& page_wording(const Pages& pages);

enum class Remarks {
    All,
    Particular,  // without the start and the cost of the trace, which every process has
};

/// How far the figures of a heap can be trusted, and what they cover. Its blind spots are in warnings.h.
std::vector<std::string> heap_remarks(const Heap& heap, Remarks which = Remarks::All);
/// Explains why the frames of `redis-server` read `redis-check-rdb+0x...`.
std::optional<std::string> program_file_remark(const Snapshot& snapshot, const Process& process);
/// The two kinds of remarks above, plus those on its pages, why it has no heap, and its notes.
std::vector<std::string> process_remarks(const Snapshot& snapshot, const Process& process,
                                         Remarks which = Remarks::All);
/// What was lost or left out over all processes.
std::vector<std::string> snapshot_remarks(const Snapshot& snapshot);

}  // namespace heaptap
