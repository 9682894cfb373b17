#pragma once

#include <atomic>
#include <mutex>

#include "trace/sources/sample_source.h"

namespace heaptap {

/// A switch whose BPF programs charge one of the meters in the trace's slot. Thread-safe.
class MeteredSwitch : public Switch {
  public:
    MeteredSwitch(const SourceContext& context, const TracedImage& subject, meter_kind kind)
        : proc_(context.proc), pid_(subject.pid), meter_(context.kernel.slots()[subject.slot].meters[kind]) {}

    void set_window(std::uint32_t number) override { std::atomic_ref(meter_.window) = number; }
    void set_alarm(Duration cost) final { std::atomic_ref(meter_.alarm_ns) = cost.count(); }
    Usage usage() final {
        const std::scoped_lock lock(mutex_);
        const Duration cost(std::atomic_ref(meter_.cost_ns).load());
        cpu_ = std::max(cpu_, proc_.cpu_time(pid_).value_or(cpu_));
        return {.cost = cost, .cpu = cpu_};
    }

  protected:
    /// For what the process pays outside the BPF programs.
    void charge(Duration cost) { std::atomic_ref(meter_.cost_ns) += cost.count(); }

  private:
    const Proc& proc_;
    Pid pid_;
    meter& meter_;
    std::mutex mutex_;
    Duration cpu_{};
};

}  // namespace heaptap
