#pragma once

#include "trace/sources/heap/probe_switch.h"

namespace heaptap {

/// The probes behind the allocators' thread caches. Heap growth must pass them, and little else does, so they can stay
/// in place between windows and see the bursts and rare blocks that the windows miss.
class SlowPath {
  public:
    SlowPath(SourceContext& context, TracedImage& subject);

    void add(const MappedAllocator& allocator, ReturnProbes return_probes);
    /// Hands the probes to the governor, if that has not been done yet.
    void start();
    void follow_thread();
    /// Removes the probes permanently.
    void remove();

    /// The site that a probe on the entry would have recorded. Empty if the stack does not reach the entry's caller.
    std::optional<SiteId> caller_site(StackId id);

  private:
    [[nodiscard]] SwitchId id() const { return {subject_.trace, METER_SLOW_PATH}; }

    SourceContext& context_;
    TracedImage& subject_;
    std::shared_ptr<ProbeSwitch> switch_;
    std::uint32_t probe_count_ = 0;
    bool started_ = false;
    std::vector<AddressRange> inner_frames_;
    std::unordered_map<SiteId, SiteId> caller_sites_;
};

}  // namespace heaptap
