#include "heap/allocators/jemalloc/slow_paths.h"

namespace heaptap::jemalloc {
namespace {

// From 5.2, malloc is only a fast path, with a single jump to malloc_default.
std::optional<SlowPathFunction> find_malloc_default(CallGraph& code) {
    const auto malloc = code.entry("malloc");
    if (!malloc || !code.returns(*malloc)) return std::nullopt;
    const auto call = only_callee(code.calls_in(*malloc, Argument::First), [](const CallSite&) { return true; });
    if (!call || !call->is_tail_call || !call->size) return std::nullopt;
    return SlowPathFunction{"malloc_default", call->callee, allocates(*call->size)};
}

// Every entry gets new large blocks from large_palloc(tsdn, arena, usize, alignment, zero), which checks the size
// against the largest class. large_malloc, inlined or not, jumps there with the alignment of a cache line.
std::optional<SlowPathFunction> find_large_palloc(CallGraph& code) {
    constexpr std::int64_t kCacheLineBytes = 64;
    constexpr std::uint64_t kLargestClassBytes = std::uint64_t{7} << 60;
    std::optional<std::uint64_t> entry;
    for (const std::string_view name : {"calloc", "mallocx", "malloc"}) {
        if (!entry) entry = code.entry(name);
    }
    if (!entry) return std::nullopt;
    std::vector<CallSite> calls;
    for (const std::uint64_t function : code.reachable_from(*entry, 3)) {
        if (!code.uses_constant(function, kCacheLineBytes)) continue;
        const std::vector<CallSite> more = code.calls_in(function, Argument::Third);
        calls.insert(calls.end(), more.begin(), more.end());
    }
    for (CallSite& call : calls) call.size.reset();  // some callers round it first
    const auto found = only_callee(calls, [&](const CallSite& call) {
        return call.is_tail_call && call.fourth_argument == kCacheLineBytes &&
               code.uses_constant(call.callee, kLargestClassBytes);
    });
    if (!found) return std::nullopt;
    return SlowPathFunction{"large_palloc", found->callee, allocates(Argument::Third)};
}

}  // namespace

std::vector<SlowPathFunction> find_slow_paths(CallGraph& code) {
    std::vector<SlowPathFunction> functions;
    for (const auto& function : {find_malloc_default(code), find_large_palloc(code)}) {
        if (function) functions.push_back(*function);
    }
    return functions;
}

}  // namespace heaptap::jemalloc
