#pragma once

#include <map>
#include <memory>
#include <set>

#include "trace/sources/heap/slow_path.h"

namespace heaptap {

/// Keeps the allocators of one image probed, and knows which of them it cannot see.
class HeapProbes {
  public:
    struct ProbedAllocator {
        std::string name;
        AllocatorBuild build;
        std::string path;
    };

    HeapProbes(SourceContext& context, TracedImage& subject);

    /// Probes every allocator that is not probed yet. With `from_start`, any allocator probed late is a blind spot.
    void update(const CodeSummary& code, bool from_start);
    /// Call when the process has been held since it last mapped code, so that no call can have been missed.
    void note_hold() { late_allocator_.reset(); }
    void lend_to(Pid vfork_child);
    void follow_thread();
    /// Removes the probes of the vfork children that have called exec or exited.
    void tend();
    /// Removes the probes permanently.
    void remove();

    SlowPath& slow_path() { return slow_path_; }
    [[nodiscard]] bool any() const { return probe_count_ > 0; }
    [[nodiscard]] Instant first_probed() const { return first_probed_; }
    [[nodiscard]] const std::map<AllocatorKind, ProbedAllocator>& allocators() const { return allocators_; }
    /// Checks for the breakpoints in the process's memory.
    [[nodiscard]] bool are_in_place() const;
    [[nodiscard]] std::vector<BlindSpot> blind_spots() const;

  private:
    [[nodiscard]] ReturnProbes return_probes_for(const MappedAllocator& allocator, const CodeSummary& code);
    [[nodiscard]] bool guard(const CodeSummary& code);
    void note_unprobed(const std::string& explanation, const std::string& next_step);
    void note_hidden(const HiddenAllocator& hidden);

    SourceContext& context_;
    const TracedImage& subject_;
    std::shared_ptr<ProbeSwitch> switch_;
    SlowPath slow_path_;
    std::set<std::pair<ModuleId, AllocatorKind>> seen_;
    std::map<AllocatorKind, ProbedAllocator> allocators_;
    std::uint32_t probe_count_ = 0;
    std::vector<std::uint64_t> first_breakpoints_;  // the address of one breakpoint in each allocator
    Instant first_probed_;
    bool removed_ = false;
    std::map<Pid, LinkSet> lent_;

    std::vector<BlindSpot> unprobed_;
    std::optional<std::string> late_allocator_;
    std::optional<std::string> moved_allocator_;
};

}  // namespace heaptap
