#pragma once

#include <map>

#include "trace/sources/sample_source.h"

namespace heaptap {

/// Attributes the pages that the kernel takes for a process to stacks. The BPF programs keep the totals.
class KernelSource final : public SampleSource {
  public:
    KernelSource(SourceContext& context, TracedImage& subject)
        : context_(context), subject_(subject), sampler_(context.kernel.slots()[subject.slot].kernel) {}

    void handle(const Event& /*event*/) override {}
    void tend(Instant time) override;
    void finish(Instant time, Ending ending) override;
    [[nodiscard]] bool active() const override { return following_; }
    [[nodiscard]] bool needs_mapping_records() const override { return false; }
    void describe(Process& process, Instant time, const StackOf& stack_of) const override;

  private:
    void read_sites(Duration age);
    void grant_credit();
    void stop();

    SourceContext& context_;
    TracedImage& subject_;
    kernel_sampler& sampler_;
    bool wanted_ = false;
    bool following_ = false;
    int error_ = 0;
    Instant next_round_;
    std::optional<std::map<SiteId, PageSite>> sites_;
    std::int64_t live_samples_ = 0;
    std::uint64_t lost_ = 0;
};

}  // namespace heaptap
