#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "trace/kernel/link_keeper.h"
#include "trace/kernel/programs.h"
#include "trace/kernel/uprobes.h"

namespace heaptap {

/// Uprobes whose links a LinkKeeper holds. A keeper that has ended is replaced.
class KeptUprobes final : public Uprobes {
  public:
    /// Throws Error if this process cannot place uprobes.
    explicit KeptUprobes(const Programs& programs);

    [[nodiscard]] bool return_probes_are_safe() const override { return return_probes_are_safe_; }
    std::optional<TrapCosts> measure_costs() override;
    LinkSet new_set() override { return LinkSet{++last_set_}; }
    int link(LinkSet set, const ProbeTarget& target, std::span<const ProbeSite> sites) override;
    int follow_thread(LinkSet set, const ProbeTarget& target, std::span<const ProbeSite> sites) override;
    void unlink(LinkSet set) override;
    void cancel() override;
    Health check() override;
    void heartbeat(Duration patience) override;

  private:
    /// Null while there is no keeper.
    std::shared_ptr<LinkKeeper> keeper();
    void put_to_work(std::shared_ptr<LinkKeeper> keeper);

    const Programs& programs_;
    bool return_probes_are_safe_ = false;
    std::atomic<std::uint32_t> last_set_ = 0;
    std::mutex mutex_;
    std::shared_ptr<LinkKeeper> keeper_;
    Instant next_attempt_;
    std::string fault_;
};

}  // namespace heaptap
