#pragma once

#include <mutex>

#include "trace/budget/switch.h"
#include "trace/sources/metered_switch.h"

namespace heaptap {

/// The probes of one allocator in one file.
struct ProbeGroup {
    ProbedFile file;
    std::vector<ProbeSite> sites;
};

/// The sites and cookies that the BPF programs read. Probes are numbered from `first_number`.
ProbeGroup make_probe_group(const ProbedFile& file, AllocatorKind kind, const std::vector<Probe>& probes,
                            std::uint32_t slot, std::uint32_t first_number, meter_kind meter);

/// The first sampling interval of a trace. It is small, since inside a window every call traps anyway.
constexpr std::uint32_t kFirstSamplingInterval = 1024;

/// The uprobes of one image. Thread-safe.
class ProbeSwitch final : public MeteredSwitch {
  public:
    ProbeSwitch(const SourceContext& context, const TracedImage& subject, meter_kind kind);

    /// Both take effect at the next `place`.
    void add(ProbeGroup group);
    void set_thread(Pid thread);
    /// Gives a vfork child the same probes, in a set of its own. Can take seconds.
    [[nodiscard]] LinkSet lend_to(Pid child);

    int place() override;
    void remove() override;
    void set_window(std::uint32_t number) override;
    void start_sampling() override;
    void set_prices(const HitPrices& prices) override;

  private:
    /// The links of one window.
    struct Placed {
        LinkSet set{};
        std::vector<Pid> threads;  // for each group placed so far, the thread that it was placed through
    };

    Uprobes& uprobes_;
    trace_slot& slot_;
    Pid pid_;
    meter_kind kind_;
    bool sessions_;

    std::mutex mutex_;  // never held while a link is made
    Pid thread_;
    std::vector<ProbeGroup> groups_;
    std::optional<Placed> placed_;
};

}  // namespace heaptap
