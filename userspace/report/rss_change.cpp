#include "report/rss_change.h"

#include "report/wording.h"

namespace heaptap {

std::vector<RssChangePart> rss_change_parts(const Process& process) {
    std::vector<RssChangePart> parts;
    if (!process.rss_change) return parts;
    const RssChange& change = *process.rss_change;
    const auto add = [&](std::string_view mark, std::int64_t bytes, std::string_view name, std::string_view meaning) {
        parts.push_back({bytes, std::string(mark) + change_text(static_cast<double>(bytes)), name, meaning});
    };
    // Whatever is worked out from an estimated heap is an estimate too.
    const std::string_view mark = process.heap ? estimate_mark(process.heap->caveats) : "";
    if (change.live_heap_bytes) {
        add(mark, *change.live_heap_bytes, "traced live heap", "");
        add(mark, change.other_anonymous_bytes, "other anonymous memory",
            "mmap, stacks, and what the allocator keeps after frees");
    } else {
        add("", change.other_anonymous_bytes, "anonymous memory", "the heap (not traced), mmap and stacks");
    }
    add("", change.file_bytes, "files", "");
    add("", change.shared_bytes, "shared memory", "");
    if (change.unexplained_bytes != 0) {
        add(mark, change.unexplained_bytes, "unexplained",
            change.unexplained_bytes < 0 ? "live blocks on untouched, swapped or reused pages" : "");
    }
    return parts;
}

}  // namespace heaptap
