#include "explain/completion.h"

#include "analysis/account_findings.h"
#include "analysis/summaries.h"
#include "process/memory_limit.h"

namespace heaptap {

void complete_explanations(Snapshot& snapshot, const std::vector<std::string>& skip_frames) {
    for (Process& process : snapshot.processes) {
        if (process.verdict && process.state == ProcessState::Running)
            process.memory_limit = read_memory_limit(process.pid);
    }
    name_outside_findings(snapshot);
    complete_summaries(snapshot, skip_frames);
}

}  // namespace heaptap
