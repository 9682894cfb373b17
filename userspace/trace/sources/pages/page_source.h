#pragma once

#include <map>

#include "trace/sources/pages/fault_switch.h"
#include "trace/sources/pages/page_samples.h"

namespace heaptap {

/// Attributes pages to the stacks that made them resident: both all bytes faulted, and those still resident.
class PageSource final : public SampleSource {
  public:
    PageSource(SourceContext& context, TracedImage& subject);

    void handle(const Event& event) override;
    void handle_window(const WindowChange& change) override;
    void tend(Instant time) override;
    void list_witnesses(std::vector<Witness>& witnesses) const override { samples_.list_witnesses(witnesses); }
    void finish(Instant time, Ending ending) override;
    [[nodiscard]] bool active() const override { return switch_ != nullptr; }
    void describe(Process& process, Instant time, const StackOf& stack_of) const override;

  private:
    [[nodiscard]] bool reported() const { return context_.options.pages || subject_.heap_gave_up; }
    [[nodiscard]] bool governed() const;
    std::vector<FaultEvents> open_events();
    void start();
    void stop();
    void adjust_level(Instant time);
    void check_pages(Instant time);

    SourceContext& context_;
    TracedImage& subject_;
    trace_slot& slot_;
    bool started_ = false;
    bool followed_ = false;  // faults were followed at some time while reported() was true
    bool had_gaps_ = false;
    std::shared_ptr<FaultSwitch> switch_;
    PageSamples samples_;
    std::map<SiteId, Bytes> faulted_;
    std::optional<std::map<SiteId, Bytes>> resident_;  // at the last check of pagemap
    Instant next_check_;
    Instant next_credit_;
    std::uint64_t lost_events_ = 0;
    std::vector<std::string> notes_;
};

}  // namespace heaptap
