#pragma once

#include <cstdint>

namespace heaptap {

/// Past this much anonymous memory of its own, the daemon lets no table grow.
constexpr std::uint64_t kMaxDaemonTableBytes = std::uint64_t{384} << 20U;
/// The tables of a look at a heap, of which there is one at a time.
constexpr std::uint64_t kMaxDaemonLookBytes = std::uint64_t{256} << 20U;
constexpr std::size_t kMaxDaemonCensusHelpers = 6;
/// With its answers, its helpers and its kernel tables. docs/daemon.md adds it up.
constexpr std::uint64_t kMaxDaemonTotalBytes = std::uint64_t{2560} << 20U;

}  // namespace heaptap
