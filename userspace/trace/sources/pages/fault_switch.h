#pragma once

#include "trace/kernel/perf_event.h"
#include "trace/sources/metered_switch.h"

namespace heaptap {

/// The page-fault events of all threads of one image. They start disabled. Thread-safe.
class FaultSwitch final : public MeteredSwitch {
  public:
    FaultSwitch(const SourceContext& context, const TracedImage& subject, std::vector<FaultEvents> threads)
        : MeteredSwitch(context, subject, METER_FAULTS),
          sampler_(context.kernel.slots()[subject.slot].pages),
          threads_(std::move(threads)) {}

    int place() override {
        for (const FaultEvents& thread : threads_) thread.set_enabled(true);
        return 0;
    }
    void remove() override {
        for (const FaultEvents& thread : threads_) thread.set_enabled(false);
    }
    void set_prices(const HitPrices& prices) override {
        std::atomic_ref(sampler_.fault_ns) = price_of_page_fault(prices.costs).count();
    }

  private:
    page_sampler& sampler_;
    std::vector<FaultEvents> threads_;
};

}  // namespace heaptap
