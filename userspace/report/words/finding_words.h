// The sentences of findings and verdicts, made from their facts. Names in them are unescaped; see `printable`.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// Picks the caller of each finding that has a stack, and fills in all sentences. It may be done again, after frames
/// have been given names or with other `skip_frames`.
void put_into_words(Snapshot& snapshot, const std::vector<std::string>& skip_frames = {});

/// `responses_by_url holds 227 MiB and gains 1.10 MiB/s: 412 shop::Response, allocated in store (cache.cpp:18)`
/// Names of roots and types that are longer than `name_width` lose their template arguments.
std::string summary_of(const Snapshot& snapshot, const Finding& finding, std::size_t name_width = SIZE_MAX);

}  // namespace heaptap
