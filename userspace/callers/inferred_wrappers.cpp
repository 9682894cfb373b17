#include "callers/inferred_wrappers.h"

#include <algorithm>
#include <set>
#include <span>

namespace heaptap {
namespace {

constexpr std::size_t kMinCallers = 5;
constexpr std::size_t kMinSizes = 3;
constexpr std::size_t kMaxOwnCalls = 3;  // say, malloc, realloc, and malloc again once memory has been freed

using Paths = std::span<const CallPath>;

/// Groups `paths` by their function at `depth`. They must be sorted, and equal before `depth`.
std::vector<Paths> split_at(Paths paths, std::size_t depth) {
    std::vector<Paths> groups;
    while (!paths.empty()) {
        const std::uint32_t function = paths.front().functions.at(depth);
        const auto end = std::ranges::partition_point(
            paths, [&](const CallPath& path) { return path.functions.at(depth) == function; });
        if (function != CallPath::kEnd) groups.emplace_back(paths.begin(), end);
        paths = {end, paths.end()};
    }
    return groups;
}

/// A function that builds one kind of object allocates the same size for every caller; a wrapper does not.
bool do_callers_choose_sizes(const std::vector<Paths>& callers) {
    if (callers.size() < kMinCallers) return false;
    std::set<std::uint64_t> sizes;
    for (const Paths caller : callers) sizes.insert(std::ranges::min(caller, {}, &CallPath::mean_bytes).mean_bytes);
    return sizes.size() >= std::max(kMinSizes, callers.size() / 4);
}

/// Returns whether the function at `depth` is a wrapper. If so, adds it and the wrappers that call it.
bool examine_function(Paths paths, std::size_t depth, std::vector<std::uint32_t>& wrappers) {
    if (depth + 1 == CallPath::kLength || paths.size() < kMinCallers) return false;
    std::set<std::uint32_t> calls;
    for (const CallPath& path : paths) {
        if (calls.insert(path.calls.at(depth)); calls.size() > kMaxOwnCalls) return false;
    }
    const std::vector<Paths> callers = split_at(paths, depth + 1);
    if (do_callers_choose_sizes(callers)) {
        for (const Paths caller : callers) examine_function(caller, depth + 1, wrappers);
    } else if (callers.size() != 1 || !examine_function(callers.front(), depth + 1, wrappers)) {
        return false;  // neither a wrapper, nor called only by one
    }
    wrappers.push_back(paths.front().functions.at(depth));
    return true;
}

}  // namespace

std::vector<std::uint32_t> infer_wrappers(std::vector<CallPath> paths) {
    std::ranges::sort(paths, {}, &CallPath::functions);
    std::vector<std::uint32_t> wrappers;
    for (const Paths function : split_at(paths, 0)) examine_function(function, 0, wrappers);
    return wrappers;
}

}  // namespace heaptap
