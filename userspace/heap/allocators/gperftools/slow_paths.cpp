#include "heap/allocators/gperftools/slow_paths.h"

#include <algorithm>

namespace heaptap::gperftools {

// malloc jumps to ThreadCache::FetchFromCentralCache(size_class, class_bytes, oom_handler) when its free list is empty,
// and to allocate_full_*(size) otherwise. allocate_full_* calls FetchFromCentralCache too, and do_malloc_pages for a
// size above all classes.
std::vector<SlowPathFunction> find_slow_paths(CallGraph& code) {
    constexpr std::int64_t kLargestClassBytes = 256 << 10;
    const auto malloc = code.entry("malloc");
    if (!malloc || !code.returns(*malloc)) return {};
    const std::vector<CallSite> jumps = code.calls_in(*malloc, Argument::First);
    std::vector<CallSite> full_calls;
    for (const CallSite& jump : jumps) {
        if (!jump.is_tail_call || jump.size != Argument::First) continue;
        const std::vector<CallSite> calls = code.calls_in(jump.callee, Argument::First);
        full_calls.insert(full_calls.end(), calls.begin(), calls.end());
    }
    const auto refill = only_callee(jumps, [&](const CallSite& jump) {
        return jump.is_tail_call && !jump.size && std::ranges::count(full_calls, jump.callee, &CallSite::callee) != 0;
    });
    if (!refill) return {};
    // Its oom_handler throws for `operator new`.
    std::vector<SlowPathFunction> functions{
        {"FetchFromCentralCache", refill->callee, allocates_or_throws(Argument::Third)}};

    // The size's position varies, since the compiler drops do_malloc_pages's first argument if it is unused.
    const auto large = only_callee(full_calls, [&](const CallSite& call) {
        const std::int64_t limit = call.size_compared_with.value_or(0);
        return call.size && (limit == kLargestClassBytes || limit == kLargestClassBytes + 1);
    });
    if (large && large->size) functions.push_back({"do_malloc_pages", large->callee, allocates(*large->size)});
    return functions;
}

}  // namespace heaptap::gperftools
