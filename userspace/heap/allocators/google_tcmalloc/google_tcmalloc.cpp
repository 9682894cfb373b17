#include "heap/allocators/google_tcmalloc/google_tcmalloc.h"

namespace heaptap::google_tcmalloc {
namespace {

// `operator new` and `operator new[]` with a hot/cold hint, under the hint type's new and old names.
std::vector<std::string> hinted_operators() {
    std::vector<std::string> names;
    for (const char* hint : {"12__hot_cold_t", "N8tcmalloc10hot_cold_tE"}) {
        for (const std::string& plain : operator_entry_points().front().names) names.push_back(plain + hint);
    }
    return names;
}

// The size-returning functions return a pair in two registers, with the pointer in the usual return register.
std::vector<EntryPoints> own_entry_points() {
    using enum Argument;
    return {{kFrees, {"sdallocx"}},
            {reallocates(First, Third, Second), {"reallocarray"}},
            {allocates(First), {"alloc_at_least"}},
            {allocates(Second), {"aligned_alloc_at_least"}},
            {allocates_or_throws(First),
             {"__size_returning_new", "__size_returning_new_aligned", "__size_returning_new_hot_cold",
              "__size_returning_new_aligned_hot_cold", "tcmalloc_size_returning_operator_new",
              "tcmalloc_size_returning_operator_new_nothrow", "tcmalloc_size_returning_operator_new_aligned",
              "tcmalloc_size_returning_operator_new_aligned_nothrow", "tcmalloc_size_returning_operator_new_hot_cold",
              "tcmalloc_size_returning_operator_new_hot_cold_nothrow",
              "tcmalloc_size_returning_operator_new_aligned_hot_cold",
              "tcmalloc_size_returning_operator_new_aligned_hot_cold_nothrow"}},
            {allocates_or_throws(First), hinted_operators()}};
}

}  // namespace

// Its size classes are chosen at start. Its caches are arrays of pointers, so a free leaves no mark in the block.
// It always samples allocations, with their stacks.
Allocator describe() {
    return {.name = "google-tcmalloc",
            .title = "Google's TCMalloc",
            .markers = {"TCMallocInternalMalloc", "TCMallocInternalNew"},
            .strings =
                "HugePageAware: breakdown of used / free / unmapped space:\n|"
                "HugePageFiller: %zu pages free in %zu hugepages, %.4f free\n|",
            .replacements = own_entry_points(),
            .leaves = {"malloc", "calloc"},
            .walks_stacks = [](const AllocatorBuild& /*build*/, const ProcessSettings& /*settings*/) { return true; }};
}

}  // namespace heaptap::google_tcmalloc
