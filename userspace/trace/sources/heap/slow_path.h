#pragma once

#include "trace/sources/heap/probe_switch.h"

namespace heaptap {

/// The probes past the allocators' thread caches. Memory that grows must come that way, and little else does, so they
/// can stay in between the windows, and see the bursts and rare blocks that those miss.
class SlowPath {
  public:
    SlowPath(SourceContext& context, TracedImage& subject);

    void add(const MappedAllocator& allocator, ReturnProbes return_probes);
    /// Hands the probes to the governor, unless it has them.
    void start();
    void follow_thread();
    /// For good.
    void remove();

    /// The site that a probe on the entry would have found. Empty if the stack did not get that far.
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
