#pragma once

#include <optional>

#include "frames/frame_namer.h"

namespace heaptap {

struct SnapshotRequest {
    enum class Images : std::uint8_t {
        All,
        Running,     // and the ended ones that no NewlyEnded snapshot has held yet, if the tracer hands them over
        NewlyEnded,  // each ended image once, with its final figures
    };
    Images images = Images::All;
    std::optional<Pid> pid;  // only the images of this process
    bool timelines = true;
    bool sites = true;  // without, totals are filled but `sites` are empty, and no debug data is read
    NamingOptions naming;
};

}  // namespace heaptap
