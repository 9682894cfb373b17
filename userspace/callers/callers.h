// Groups sites by caller: the innermost frame that is not an allocator wrapper.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "callers/metric.h"
#include "callers/ownership.h"
#include "callers/skip_patterns.h"
#include "callers/string_table.h"
#include "callers/wrappers.h"
#include "snapshot/snapshot.h"

namespace heaptap {

template <typename AnySite>
struct CallerOf {
    std::string name;  // unescaped: see `frame_name`
    AnySite sum;       // has no stack; an optional figure sums the sites that have it, and errors add in quadrature
    std::vector<const AnySite*> sites;  // into the snapshot
};
using Caller = CallerOf<Site>;
using PageCaller = CallerOf<PageSite>;

/// Classifies each frame of a snapshot once, on first use. Use one index for all processes of the snapshot, which must
/// outlive it. Not thread-safe.
class CallerIndex {
  public:
    /// Throws UsageError if one of `skip_frames` is no regular expression.
    explicit CallerIndex(const Snapshot& snapshot, const std::vector<std::string>& skip_frames = {});

    /// The functions that `infer_wrappers` found to be wrappers in this snapshot.
    [[nodiscard]] const std::vector<std::string>& inferred_wrappers() const { return inferred_wrappers_; }
    /// Call it before any other method. Two snapshots that are compared must use the same wrappers.
    void add_inferred_wrappers(const std::vector<std::string>& names);

    /// In the order of their first sites. Every site belongs to exactly one.
    std::vector<Caller> callers(const Heap& heap);
    std::vector<PageCaller> callers(const Pages& pages);

    /// Where the caller is in the site's stack. If every frame is skipped it is the outermost; 0 for an empty stack.
    std::size_t caller_position(const Site& site);
    std::size_t caller_position(const PageSite& site);
    /// The finding must have a stack.
    std::size_t caller_position(const Finding& finding);
    /// The caller's position for a finding's stack, skipping frames whose role is `skipped` or higher. A script's call
    /// that only starts its event loop explains nothing, so in that case an inner frame is the caller.
    std::size_t cause_position(const Stack& stack, Role skipped);

  private:
    struct FrameClass {
        std::optional<Role> role;  // from its file and module; empty until the frame is classified
        bool is_script = false;
        Ownership ownership{};
        std::uint32_t name = 0;  // an index into names_
    };

    const FrameClass& judge(FrameId id);
    void learn_wrappers();
    std::uint32_t number_name(std::string_view name, Role role);
    Role role_at(const Stack& stack, std::size_t position);
    std::optional<std::size_t> own_script_position(const Stack& stack, Role skipped);
    std::size_t first_below(const Stack& stack, Role skipped);
    template <typename AnySite>
    std::vector<CallerOf<AnySite>> group(const std::vector<AnySite>& sites);

    const Snapshot* snapshot_;
    SkipPatterns skip_patterns_;
    bool has_scripts_;
    std::vector<FrameClass> verdicts_;  // by frame
    StringTable names_;
    std::vector<Role> name_roles_;
    std::vector<std::string> inferred_wrappers_;
    std::vector<std::uint32_t> group_numbers_;  // by name, from 1; all 0 between calls of `group`
};

constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

/// The `limit` largest callers whose figure is above zero. Ties go by name.
std::vector<const Caller*> top_callers(const std::vector<Caller>& callers, Metric metric, std::size_t limit = kAll);
std::vector<const PageCaller*> top_callers(const std::vector<PageCaller>& callers, std::size_t limit = kAll);

/// Sums the given sites, which may be of several processes.
Site sum_of(const std::vector<const Site*>& sites);
const Site& largest_site(const Caller& caller, Metric metric);
const PageSite& largest_site(const PageCaller& caller);

/// The figure that ranks pages: resident bytes if measured, else faulted bytes.
inline Bytes page_bytes(const PageSite& site) { return site.resident_bytes.value_or(site.faulted_bytes); }
/// The sums over all sites.
PageSite sum_of(const Pages& pages);
/// Whether the snapshot has page sites, and resident bytes were measured for all of them.
bool knows_resident_pages(const Snapshot& snapshot);

/// Null if the finding has no stack.
const Frame* caller_frame(const Snapshot& snapshot, const Finding& finding);

}  // namespace heaptap
