// What every command watches processes with: looks at their memory and, if BPF may be used, a tracer for the stacks.
#pragma once

#include "explain/recorder.h"
#include "explain/untraced_processes.h"
#include "trace/tracer/tracer.h"

namespace heaptap {

struct InvestigationOptions {
    LookLimits looks;
    std::vector<std::string> skip_frames;  // for the callers of findings
};

/// Thread-safe. It works on threads of its own, so block signals first.
class Investigation final : private LookClient {
  public:
    /// The tracer says which processes are looked at, and which of those are explained. Throws Error.
    explicit Investigation(TracerConfig config, InvestigationOptions options = {});
    /// Explains `pids`, the first ones if they are too many, without stacks.
    Investigation(std::vector<Pid> pids, std::string why_no_stacks, InvestigationOptions options);

    [[nodiscard]] bool has_tracer() const { return tracer_.has_value(); }
    Tracer& tracer() { return tracer_.value(); }
    [[nodiscard]] const std::vector<std::string>& skip_frames() const { return skip_frames_; }
    /// Whether there is still a process to watch.
    bool has_processes();

    /// Takes the last looks. Returns whether they are done within `patience`; `stop` waits only briefly.
    bool finish_looks(Duration patience) { return looker_.finish(patience); }
    /// Ends the looks and the tracing. After `patience`, it gives up on whatever it is still reading.
    void stop(Duration patience = kForever);

    /// With readings in the place of verdicts and findings: see conclusion.h.
    Snapshot record(SnapshotRequest request = {});
    /// The same, concluded.
    Snapshot snapshot(const SnapshotRequest& request = {});

  private:
    struct Case {
        bool is_explained = false;
        bool is_over = false;                // no further look can succeed
        std::optional<std::string> failure;  // of the latest look
        std::optional<Recorder> recorder;    // of the latest time that it was explained
    };

    std::vector<LookWish> look_wishes() override;
    std::vector<Witness> witnesses_for(std::uint32_t id) override;
    void take_look(std::uint32_t id, const SampledLook& sampled) override;
    void take_failure(std::uint32_t id, const std::string& reason, bool for_good) override;

    /// Needs the lock.
    Case& case_of(std::uint32_t id, bool is_explained);
    void forget_dropped_traces();

    std::vector<std::string> skip_frames_;
    std::optional<Tracer> tracer_;
    std::optional<UntracedProcesses> untraced_;  // without a tracer. A case's id is then its index here
    std::mutex mutex_;
    std::map<std::uint32_t, Case> cases_;
    std::size_t cases_kept_ = 0;  // when they were last weeded
    Looker looker_;
};

}  // namespace heaptap
