// Fits a tracer into the room that heaptap's cgroups and its limit on descriptors leave it, before it takes any.
#pragma once

#include "trace/kernel/loader.h"
#include "trace/tracer/config.h"

namespace heaptap {

/// What a tracer sets aside in the kernel.
struct KernelShare {
    KernelFeatures features;
    ProgramOptions programs;
    std::size_t heap_buffer_bytes = 0;  // for each CPU
};

/// Where room is short, the table of blocks and the perf buffers get smaller, and `config` says so. Throws CannotTrace
/// if the smallest do not fit, or the kernel allows no tracing.
KernelShare fit_into_room(TracerConfig& config);

}  // namespace heaptap
