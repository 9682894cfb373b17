// Groups sites by caller: the first frame that does not merely allocate for someone else.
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
    std::string name;  // raw: see `frame_name`
    AnySite sum;       // has no stack; an optional figure is the sum over the sites that have it, errors in quadrature
    std::vector<const AnySite*> sites;  // into the snapshot
};
using Caller = CallerOf<Site>;
using PageCaller = CallerOf<PageSite>;

/// Judges each frame of a snapshot once, when it is first met. Use one index for all processes of the snapshot, which
/// must outlive it. Not thread-safe.
class CallerIndex {
  public:
    /// Throws UsageError if one of `skip_frames` is no regular expression.
    explicit CallerIndex(const Snapshot& snapshot, const std::vector<std::string>& skip_frames = {});

    /// The functions that the snapshot's own sites show to be wrappers.
    [[nodiscard]] const std::vector<std::string>& inferred_wrappers() const { return inferred_wrappers_; }
    /// Before any other call. Two snapshots that are compared must agree on what is a wrapper.
    void add_inferred_wrappers(const std::vector<std::string>& names);

    /// In the order of their first sites. Every site belongs to exactly one.
    std::vector<Caller> callers(const Heap& heap);
    std::vector<PageCaller> callers(const Pages& pages);

    /// Where the caller is in the site's stack. If every frame is skipped it is the outermost; 0 for an empty stack.
    std::size_t caller_position(const Site& site);
    std::size_t caller_position(const PageSite& site);
    /// It must have a stack.
    std::size_t caller_position(const Finding& finding);
    /// The same for a stack that is to explain a finding, in which the frames of that role and later ones are skipped.
    /// A script's call that only starts its event loop explains nothing, so the caller is then further in.
    std::size_t cause_position(const Stack& stack, Role skipped);

  private:
    struct Verdict {
        std::optional<Role> role;  // by where it is; empty until the frame is met
        bool is_script = false;
        Ownership ownership{};
        std::uint32_t name = 0;  // an index into names_
    };

    const Verdict& judge(FrameId id);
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
    std::vector<Verdict> verdicts_;  // by frame
    StringTable names_;
    std::vector<Role> name_roles_;
    std::vector<std::string> inferred_wrappers_;
    std::vector<std::uint32_t> group_numbers_;  // by name, from 1; all 0 between calls of `group`
};

constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

/// The first `limit` of those whose figure is above zero, largest first and then by name.
std::vector<const Caller*> top_callers(const std::vector<Caller>& callers, Metric metric, std::size_t limit = kAll);
std::vector<const PageCaller*> top_callers(const std::vector<PageCaller>& callers, std::size_t limit = kAll);

/// Sums the given sites, which may be of several processes.
Site sum_of(const std::vector<const Site*>& sites);
const Site& largest_site(const Caller& caller, Metric metric);
const PageSite& largest_site(const PageCaller& caller);

/// The figure that ranks pages: what is still resident, or where that was not measured, what was touched.
inline Bytes page_bytes(const PageSite& site) { return site.resident_bytes.value_or(site.faulted_bytes); }
/// The sums over all sites.
PageSite sum_of(const Pages& pages);
/// Whether resident bytes were measured for all of its pages, and it has some.
bool knows_resident_pages(const Snapshot& snapshot);

/// Null if the finding has no stack.
const Frame* caller_frame(const Snapshot& snapshot, const Finding& finding);

}  // namespace heaptap
