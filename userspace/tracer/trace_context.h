#pragma once

#include "frames/file_cache.h"
#include "tracer/budget/governor.h"
#include "tracer/config.h"

namespace heaptap {

/// What all traces of one tracer share.
struct TraceContext {
    const TraceOptions& options;
    const Programs& programs;
    FileCache& files;
    Governor* governor;  // null without heap tracing
};

/// The process being traced, and its place in the kernel's tables.
struct TraceTarget {
    TraceId trace{};
    ImageId image{};
    Pid pid{};
    Pid live_thread{};
    std::uint32_t slot = 0;
};

}  // namespace heaptap
