#pragma once

#include <map>

#include "sources/sample_source.h"

namespace heaptap {

/// Attributes the growth of RSS to the stacks whose page faults cause it.
class PageSource final : public SampleSource {
  public:
    PageSource(SourceContext& context, Subject& subject) : context_(context), subject_(subject) {}

    void handle(const Event& event) override;
    void tend(Instant time) override;
    void stop_counting() override { started_ = true; }
    void finish(Instant time, Ending ending) override;
    [[nodiscard]] bool active() const override { return !links_.empty(); }
    void describe(Process& process, Instant time, const StackOf& stack_of) const override;

  private:
    void start();

    SourceContext& context_;
    Subject& subject_;
    bool started_ = false;
    std::vector<Fd> links_;
    std::optional<std::map<SiteId, Bytes>> faulted_;  // once a link has been made
    std::uint64_t lost_events_ = 0;
    std::vector<std::string> notes_;
};

}  // namespace heaptap
