#pragma once

#include "explain/looker.h"
#include "explain/recorder.h"

namespace heaptap {

/// Explains processes by looks alone, which needs no BPF and gives no stacks. Thread-safe.
class Watch final : private LookClient {
  public:
    Watch(const std::vector<Pid>& pids, const LookLimits& limits);

    /// Whether any of them can still be looked at.
    [[nodiscard]] bool has_subjects();
    /// As Looker::finish.
    bool finish_looks(Duration patience) { return looker_->finish(patience); }
    /// Each process, with its readings.
    std::vector<Process> processes();

  private:
    struct Watched {
        Pid pid{};
        Recorder recorder;
        bool failed = false;
    };

    std::vector<LookWish> look_wishes() override;
    std::vector<Witness> witnesses_for(std::uint32_t /*id*/) override { return {}; }
    void take_sighting(std::uint32_t id, const Sighting& sighting) override;
    void take_failure(std::uint32_t id, const std::string& reason, bool for_good) override;

    std::mutex mutex_;
    std::vector<Watched> watched_;
    std::optional<Looker> looker_;
};

}  // namespace heaptap
