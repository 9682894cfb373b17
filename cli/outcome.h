// The end of a tracing command: the last snapshot, and its file.
#pragma once

#include <optional>
#include <string>

#include "base/output_file.h"
#include "explain/investigation.h"

namespace heaptap::cli {

/// Refuses an unwritable path at once.
std::optional<OutputFile> open_output(const std::optional<std::string>& path);

/// Stops the tracing and takes a snapshot, showing progress if that takes long and standard error is a terminal.
Snapshot final_recording(Investigation& investigation);
/// The same, with verdicts and findings.
Snapshot final_snapshot(Investigation& investigation);

/// Notes in the snapshot what heaptap gave up for lack of memory, saves it and prints the report. If either fails, the
/// other is still done.
void deliver(Snapshot& snapshot, std::optional<OutputFile>& output, const std::function<void()>& print_report);

}  // namespace heaptap::cli
