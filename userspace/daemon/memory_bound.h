#pragma once

#include <cstdint>

namespace heaptap {

/// Past this much anonymous memory of its own, the daemon lets no table grow.
constexpr std::uint64_t kMaxDaemonTableBytes = std::uint64_t{384} << 20U;
/// With its answers, its helpers and its kernel tables. docs/daemon.md adds it up.
constexpr std::uint64_t kMaxDaemonTotalBytes = std::uint64_t{1920} << 20U;

}  // namespace heaptap
