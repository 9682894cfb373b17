#pragma once

#include <cstddef>

#include "base/clock.h"

namespace heaptap {

/// The bounds of one listener. docs/daemon.md explains each.
struct HttpLimits {
    std::size_t head_bytes = 8 << 10;
    std::size_t connections = 256;
    std::size_t waiting = 224;  // connections waiting for an answer, over all routes; the rest are for new clients
    std::size_t unsent_bytes = 64 << 20;  // besides those of the largest answer
    Duration head_time = std::chrono::seconds(3);
    Duration answer_time = std::chrono::seconds(60);  // to make an answer, and again to send it
    double busy_share = 0.1;                          // of a CPU, for each route, after a burst of a second
};

}  // namespace heaptap
