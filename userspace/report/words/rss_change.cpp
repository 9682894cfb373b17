#include "report/words/rss_change.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/views/growth.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

std::string_view unexplained_meaning(const Process& process) {
    if (process.heap && process.heap->caveats.any()) {
        return "live blocks that added no RSS; the estimate may be too high, or their pages reused, untouched or "
               "swapped";
    }
    return "live blocks that added no RSS; their pages may be reused, untouched or swapped";
}

}  // namespace

std::vector<RssChangePart> rss_change_parts(const Process& process) {
    std::vector<RssChangePart> parts;
    if (!process.rss_change) return parts;
    const RssChange& change = *process.rss_change;
    const auto add = [&](std::string_view mark, double bytes, RssChangePart part) {
        part.bytes = bytes;
        part.figure = std::string(mark) + change_text(bytes);
        parts.push_back(std::move(part));
    };
    auto other = static_cast<double>(change.other_anonymous_bytes);
    auto unexplained = static_cast<double>(change.unexplained_bytes);
    // Whatever is worked out from an estimated heap is an estimate too.
    const std::string_view mark = process.heap ? estimate_mark(process.heap->caveats) : "";
    if (const std::optional<double> live = change.live_heap_bytes) {
        add(mark, *live, {.name = "traced live heap", .short_name = "live heap"});
        const std::optional<double> rounding = process.heap ? process.heap->rounding_bytes : std::nullopt;
        if (rounding > 0.0) {
            add(mark, *rounding,
                {.name = "allocator's rounding",
                 .short_name = "rounding",
                 .meaning = "size classes and headers of those blocks"});
            // The snapshot counts rounding as other anonymous memory, up to that part's gain.
            const double resident = std::min(std::max(other, 0.0), *rounding);
            other -= resident;
            unexplained -= *rounding - resident;
        }
        add(mark, other,
            {.name = "other anonymous memory",
             .short_name = "other anonymous",
             .meaning = other <= 0 ? ""
                        : rounding ? "cause unknown; may be mmap, stacks, unseen blocks or freed memory"
                                   : "cause unknown; may be rounding, mmap, stacks, unseen blocks or freed memory"});
    } else {
        add("", other,
            {.name = "anonymous memory",
             .short_name = "anonymous",
             .meaning = "the heap (not traced), mmap and stacks"});
    }
    add("", static_cast<double>(change.file_bytes), {.name = "files", .short_name = "files"});
    add("", static_cast<double>(change.shared_bytes), {.name = "shared memory", .short_name = "shared"});
    if (unexplained != 0) {
        add(mark, unexplained,
            {.name = "unexplained",
             .short_name = "unexplained",
             .meaning = unexplained < 0 ? unexplained_meaning(process) : ""});
    }
    return parts;
}

std::optional<std::string> predating_text(const Process& process) {
    if (!process.heap || process.heap->from_start) return std::nullopt;
    std::string amount = "an unknown amount of memory";
    if (const std::optional<double> change = watched_rss_change(process); change && process.rss_bytes) {
        const double before = static_cast<double>(*process.rss_bytes) - *change;
        amount = size_text(std::max(before, 0.0)) + " of RSS";
        if (const auto& parts = process.rss_parts) {
            const double anonymous_change = *change - static_cast<double>(process.rss_change->file_bytes) -
                                            static_cast<double>(process.rss_change->shared_bytes);
            const double anonymous = static_cast<double>(parts->anonymous_bytes) - anonymous_change;
            amount += fmt::format(" ({} anonymous)", size_text(std::max(anonymous, 0.0)));
        }
    }
    return amount + " predates the trace, and is not explained";
}

}  // namespace heaptap
