#include "cli/outcome.h"

#include "base/error.h"
#include "cli/progress.h"
#include "explain/conclusion.h"
#include "snapshot/snapshot_json.h"
#include "system/cgroup/own_room.h"

namespace heaptap::cli {

std::optional<OutputFile> open_output(const std::optional<std::string>& path) {
    return path ? std::optional<OutputFile>(std::in_place, *path) : std::nullopt;
}

Snapshot final_recording(Investigation& investigation) {
    investigation.stop();
    Progress progress;
    const auto show = [&](std::string_view module, std::size_t done, std::size_t total) {
        progress.show(module, done, total);
    };
    return investigation.record({.naming = {.progress = show}});
}

Snapshot final_snapshot(Investigation& investigation) {
    Snapshot snapshot = final_recording(investigation);
    conclude(snapshot, {});
    return snapshot;
}

void deliver(Snapshot& snapshot, std::optional<OutputFile>& output, const std::function<void()>& print_report) {
    for (const std::string& note : noted_shortages()) {
        for (Process& process : snapshot.processes) {
            process.notes.push_back(note);
            process.heaptap_lacked_memory = true;
        }
    }
    try {
        if (output) save_snapshot(snapshot, *output);
    } catch (const Error&) {
        print_report();
        throw;
    }
    print_report();
}

}  // namespace heaptap::cli
