#pragma once

#include <optional>

#include "heap/looks/witness.h"
#include "trace/frames/frame_namer.h"

namespace heaptap {

struct TracedSamples {
    TraceId trace{};
    bool is_explained = false;
    StackOf stack_of;  // empty in a snapshot without sites
    ThreadOf thread_of;
};
/// Lets the caller add to each process that has a trace, before the frames get their names. It must not call the
/// tracer.
using AddToTraced = std::function<void(Process&, const TracedSamples&)>;

struct SnapshotRequest {
    enum class Images : std::uint8_t {
        All,
        Running,     // plus, with hands_over_ended, ended ones that no NewlyEnded snapshot has included yet
        NewlyEnded,  // each ended image once, with its final figures
    };
    Images images = Images::All;
    std::optional<Pid> pid;  // only the images of this process
    bool timelines = true;
    bool sites = true;  // if false, only totals are filled in, and no debug data is read
    NamingOptions naming;
    AddToTraced add_to_traced;
};

}  // namespace heaptap
