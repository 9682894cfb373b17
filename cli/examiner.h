// What `explain` watches processes with: the tracer, or without the right to use BPF, looks alone.
#pragma once

#include <memory>

#include "tracer/tracer.h"

namespace heaptap::cli {

class Examiner {
  public:
    Examiner() = default;
    Examiner(const Examiner&) = delete;
    Examiner& operator=(const Examiner&) = delete;
    virtual ~Examiner() = default;

    [[nodiscard]] virtual bool takes_stacks() const = 0;
    /// Whether there is still a process to watch.
    virtual bool has_subjects() = 0;
    /// Quick, and without stacks.
    virtual Snapshot so_far() = 0;
    /// As Tracer::finish_looks.
    virtual bool finish_looks(Duration patience) = 0;
    /// Both give recordings: see explain/conclusion.h.
    virtual Snapshot finish() = 0;
};

std::unique_ptr<Examiner> tracing_examiner(const TracerConfig& config);
/// `pids` are those that match now, largest first.
std::unique_ptr<Examiner> looking_examiner(const TracerConfig& config, std::vector<Pid> pids,
                                           std::string why_no_stacks);

}  // namespace heaptap::cli
