#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "base/wakeup.h"
#include "daemon/metrics/metrics.h"
#include "explain/investigation.h"

namespace heaptap {

/// Feeds the metrics from a tracer that hands over its ended images. It also collects on its own thread, so that ended
/// images do not pile up when nobody scrapes.
class Collector {
  public:
    Collector(Investigation& investigation, Metrics metrics);
    ~Collector();

    /// Brings the metrics up to date.
    Exposition collect();

  private:
    void run();
    void collect_ended(Instant deadline);

    Investigation& investigation_;
    std::mutex mutex_;  // held from taking a snapshot until it is recorded, which keeps them in order
    Metrics metrics_;
    Instant collected_;
    Wakeup stop_;
    std::thread thread_;
};

}  // namespace heaptap
