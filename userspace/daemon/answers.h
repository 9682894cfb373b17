#pragma once

#include "explain/investigation.h"
#include "report/words/finding_words.h"

namespace heaptap {

/// A snapshot whose verdicts and findings have their sentences.
inline Snapshot answers_of(Investigation& investigation, const SnapshotRequest& request) {
    Snapshot snapshot = investigation.snapshot(request);
    put_into_words(snapshot, investigation.skip_frames());
    return snapshot;
}

}  // namespace heaptap
