// Snapshots as JSON, in the format of docs/snapshot-format.md.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/output_file.h"
#include "snapshot/snapshot.h"

namespace heaptap {

constexpr std::size_t kMaxSnapshotBytes = std::size_t{512} << 20U;  // also after unpacking
constexpr std::size_t kMaxSnapshotNesting = 64;
constexpr std::size_t kMaxSnapshotRecords = 5'000'000;  // frames, sites, processes and so on, together

std::string to_json(const Snapshot& snapshot);
/// Takes plain or gzipped JSON. Throws an Error that gives the location of invalid input.
Snapshot parse_snapshot(std::string_view data);

/// As in the JSON: `held`, `thread_stacks` and so on.
std::string_view kind_name(MemoryKind kind);

/// `-` is standard input.
Snapshot load_snapshot(const std::string& path);
/// Gzips if the path ends in `.gz`.
void save_snapshot(const Snapshot& snapshot, OutputFile& file);

}  // namespace heaptap
