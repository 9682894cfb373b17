#pragma once

#include <cstdint>

namespace heaptap {

/// Past this much anonymous memory of its own, the daemon lets no table grow.
constexpr std::uint64_t kMaxDaemonTableBytes = std::uint64_t{384} << 20U;
/// For the tables of one look at a heap. Only one look runs at a time.
constexpr std::uint64_t kMaxDaemonLookBytes = std::uint64_t{256} << 20U;
constexpr std::size_t kMaxDaemonCensusHelpers = 6;
/// The daemon's total, including its responses, helpers and BPF maps. docs/daemon.md adds it up.
constexpr std::uint64_t kMaxDaemonTotalBytes = std::uint64_t{2560} << 20U;

}  // namespace heaptap
