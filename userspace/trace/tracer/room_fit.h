// Sizes a tracer to fit the free memory of heaptap's cgroups and its descriptor limit, before anything is allocated.
#pragma once

#include "trace/kernel/loader.h"
#include "trace/tracer/config.h"

namespace heaptap {

/// The kernel resources that a tracer reserves.
struct KernelShare {
    KernelFeatures features;
    ProgramOptions programs;
    std::size_t heap_buffer_bytes = 0;  // for each CPU
};

/// If memory is short, shrinks the block table and the perf buffers, and updates `config`. Throws CannotTrace if the
/// smallest sizes do not fit, or the kernel allows no tracing.
KernelShare fit_into_room(TracerConfig& config);

}  // namespace heaptap
