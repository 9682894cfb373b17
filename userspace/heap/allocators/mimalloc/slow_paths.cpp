#include "heap/allocators/mimalloc/slow_paths.h"

namespace heaptap::mimalloc {

// malloc jumps to _mi_malloc_generic(heap, size, ...) when the page's free list is empty, or the size is above 1 KiB.
// That function uses this message, or calls one that does. A new-handler runs only after it has returned.
std::vector<SlowPathFunction> find_slow_paths(CallGraph& code) {
    constexpr std::string_view kMessage = "unable to allocate memory (%zu bytes)\n";
    const auto malloc = code.entry("malloc");
    if (!malloc || !code.returns(*malloc)) return {};
    const auto generic = only_callee(code.calls_in(*malloc, Argument::First), [&](const CallSite& call) {
        return call.is_tail_call && !code.users_of(kMessage, code.reachable_from(call.callee, 2)).empty();
    });
    if (!generic || !generic->size) return {};
    return {{"_mi_malloc_generic", generic->callee, allocates(*generic->size)}};
}

}  // namespace heaptap::mimalloc
