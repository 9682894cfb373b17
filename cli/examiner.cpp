#include "cli/examiner.h"

#include "cli/outcome.h"
#include "explain/conclusion.h"
#include "explain/watch.h"
#include "process/cgroups.h"
#include "process/labels.h"
#include "process/oom_kills.h"
#include "process/proc_files.h"
#include "tracer/trace_policy.h"

namespace heaptap::cli {
namespace {

class TracingExaminer final : public Examiner {
  public:
    explicit TracingExaminer(const TracerConfig& config) : tracer_(config) {}

    [[nodiscard]] bool takes_stacks() const override { return true; }
    bool has_subjects() override { return tracer_.running_images() > 0; }
    Snapshot so_far() override {
        return tracer_.snapshot({.images = SnapshotRequest::Images::Running, .timelines = false, .sites = false});
    }
    bool finish_looks(Duration patience) override { return tracer_.finish_looks(patience); }
    Snapshot finish() override { return final_snapshot(tracer_); }

  private:
    Tracer tracer_;
};

class LookingExaminer final : public Examiner {
  public:
    LookingExaminer(const TracerConfig& config, std::vector<Pid> pids, std::string why_no_stacks)
        : pids_(std::move(pids)),
          why_no_stacks_(std::move(why_no_stacks)),
          watch_(
              {pids_.begin(), pids_.begin() + std::min<std::ptrdiff_t>(std::ssize(pids_), TracePolicy::kMaxExplained)},
              config.looks) {}

    [[nodiscard]] bool takes_stacks() const override { return false; }
    bool has_subjects() override {
        oom_victims_.update();
        return watch_.has_subjects();
    }

    Snapshot so_far() override {
        Snapshot snapshot{.time = to_wall_time(now()), .processes = watch_.processes()};
        for (std::size_t index = snapshot.processes.size(); index < pids_.size(); index++)
            snapshot.processes.push_back({.pid = pids_[index]});
        for (Process& process : snapshot.processes) {
            if (!process.comm.empty()) continue;
            const std::string comm = read_file_start(proc_path(process.pid, "comm")).value_or("");
            process.comm = comm.substr(0, comm.rfind('\n'));
        }
        return snapshot;
    }

    bool finish_looks(Duration patience) override { return watch_.finish_looks(patience); }

    Snapshot finish() override {
        Snapshot snapshot = so_far();
        oom_victims_.update();
        for (Process& process : snapshot.processes) {
            process.untraced_reason = why_no_stacks_;
            const auto status = read_status(process.pid);
            process.oom_killed = oom_victims_.contains(process.pid);
            if (!status || process.oom_killed || (status->zombie && status->threads <= 1)) {
                process.state = ProcessState::Exited;
                continue;
            }
            const Labels labels = labels_of(read_cgroups(process.pid));
            process.unit = labels.unit;
            process.container = labels.container;
            if (pids_.size() > 1 && process.rss_bytes <= kMaxRssForPss) process.pss_bytes = read_pss(process.pid);
        }
        read_limits(snapshot);
        return snapshot;
    }

  private:
    std::vector<Pid> pids_;
    OomVictims oom_victims_{pids_};
    std::string why_no_stacks_;
    Watch watch_;
};

}  // namespace

std::unique_ptr<Examiner> tracing_examiner(const TracerConfig& config) {
    return std::make_unique<TracingExaminer>(config);
}

std::unique_ptr<Examiner> looking_examiner(const TracerConfig& config, std::vector<Pid> pids,
                                           std::string why_no_stacks) {
    return std::make_unique<LookingExaminer>(config, std::move(pids), std::move(why_no_stacks));
}

}  // namespace heaptap::cli
