// How every command watches processes: looks at their memory and, if BPF is available, a tracer for the stacks.
#pragma once

#include "explain/recorder.h"
#include "explain/untraced_processes.h"
#include "trace/tracer/tracer.h"

namespace heaptap {

struct InvestigationOptions {
    LookLimits looks;
    std::vector<std::string> skip_frames;  // for the callers of findings
};

/// Thread-safe. It starts threads, so block signals first.
class Investigation final : private LookClient {
  public:
    /// The tracer says which processes are looked at, and which of those are explained. Throws Error.
    explicit Investigation(TracerConfig config, InvestigationOptions options = {});
    /// Explains `pids` without stacks. If there are too many, only the first ones.
    Investigation(std::vector<Pid> pids, std::string why_no_stacks, InvestigationOptions options);

    [[nodiscard]] bool has_tracer() const { return tracer_.has_value(); }
    Tracer& tracer() { return tracer_.value(); }
    [[nodiscard]] const std::vector<std::string>& skip_frames() const { return skip_frames_; }
    /// Whether there is still a process to watch.
    bool has_processes();

    /// Has the kernel's pages followed for all explained processes, since their cgroup's charge for those is rising.
    void suspect_kernel() { suspects_kernel_ = true; }

    /// Takes the last looks. Returns whether they are done within `patience`; `stop` waits only briefly.
    bool finish_looks(Duration patience) { return looker_.finish(patience); }
    /// Takes up the looks again after `finish_looks` has succeeded.
    void resume_looks() { looker_.resume(); }
    /// Ends the looks and the tracing. Abandons reads that are still running after `patience`.
    void stop(Duration patience = kForever);

    /// A snapshot with readings instead of verdicts and findings: see conclusion.h.
    Snapshot record(SnapshotRequest request = {});
    /// As `record`, followed by `conclude`.
    Snapshot snapshot(const SnapshotRequest& request = {});

  private:
    struct Case {
        bool is_explained = false;
        bool is_over = false;                // no further look can succeed
        std::optional<std::string> failure;  // of the latest look
        std::optional<Recorder> recorder;    // from the last time that the process was explained
    };

    std::vector<LookWish> look_wishes() override;
    std::vector<Witness> witnesses_for(std::uint32_t id) override;
    void take_look(std::uint32_t id, const SampledLook& sampled) override;
    void take_failure(std::uint32_t id, const std::string& reason, bool for_good) override;

    /// The caller must hold `mutex_`.
    Case& case_of(std::uint32_t id, bool is_explained);
    void forget_dropped_traces();

    std::vector<std::string> skip_frames_;
    std::optional<Tracer> tracer_;
    std::optional<UntracedProcesses> untraced_;  // set without a tracer; case ids then index its pids
    std::atomic<bool> suspects_kernel_ = false;
    std::mutex mutex_;
    std::map<std::uint32_t, Case> cases_;
    std::size_t cases_kept_ = 0;  // the number of cases after the last pruning
    Looker looker_;
};

}  // namespace heaptap
