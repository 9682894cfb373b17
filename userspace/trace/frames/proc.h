#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "system/process/descriptors.h"
#include "system/process/errands.h"
#include "system/process/memory.h"
#include "system/process/proc_files.h"
#include "system/process/ptracer.h"
#include "system/service/labels.h"

namespace heaptap {

/// The tracer's queries of /proc. If a process stalls one, it times out with an empty answer. Tests override it.
class Proc {
  public:
    explicit Proc(Errands& errands) : errands_(errands) {}
    virtual ~Proc() = default;

    Errands& errands() { return errands_; }
    [[nodiscard]] const std::shared_ptr<Ptracer>& ptracer() const { return ptracer_; }
    /// Runs `job` as an errand. The job may outlive this call, so it must own all that it uses.
    template <typename Job>
    auto ask(Pid pid, Job job) -> std::optional<decltype(job())> {
        const auto result = std::make_shared<std::optional<decltype(job())>>();
        if (!errands_.run(pid, [result, job = std::move(job)] { *result = job(); })) return std::nullopt;
        return std::move(*result);
    }

    virtual std::optional<ProcessStatus> status(Pid thread) { return read_status(thread); }
    virtual std::vector<Pid> threads(Pid pid) { return list_threads(pid); }
    /// May be called from any thread.
    [[nodiscard]] virtual std::optional<Duration> cpu_time(Pid pid) const;
    virtual double cpu_share(Pid pid);
    virtual std::optional<std::vector<std::string>> cmdline(Pid thread, std::size_t limit);
    virtual std::vector<std::string> environment(Pid thread);
    /// The target of a symbolic link, as the process sees it. Empty if there is none.
    virtual std::string link_target(Pid thread, const std::string& path);
    virtual std::optional<Labels> labels(Pid pid);
    virtual std::optional<std::uint64_t> pss_bytes(Pid thread);
    /// Returns a function that opens a reader. Call it, and use the reader, only within an errand.
    virtual std::function<std::unique_ptr<MemoryReader>()> memory(Pid thread);

    virtual bool has_spare_descriptors(std::size_t count) { return heaptap::has_spare_descriptors(count); }
    virtual std::uint64_t own_anonymous_bytes();

  private:
    struct CpuReading {
        Pid pid{};
        std::optional<Duration> time;
        Instant good_until;
    };

    mutable std::mutex cpu_mutex_;
    mutable CpuReading last_cpu_;
    Errands& errands_;
    std::shared_ptr<Ptracer> ptracer_ = std::make_shared<Ptracer>();
};

}  // namespace heaptap
