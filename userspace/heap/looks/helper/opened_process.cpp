#include "heap/looks/helper/opened_process.h"

#include "heap/looks/helper/identity.h"
#include "system/process/proc_files.h"

namespace heaptap::looks {
namespace {

std::optional<std::string> auxiliary_vector_of(Pid thread) {
    constexpr std::size_t kMaxBytes = 1024;
    return read_file_start(proc_path(thread, "auxv"), kMaxBytes);
}

}  // namespace

OpenedProcess::OpenedProcess(Pid pid)
    : pid_(pid), access_(pid, thread_with_memory()), auxiliary_vector_(auxiliary_vector_of(thread_with_memory())) {}

Pid OpenedProcess::thread_with_memory() const {
    const auto has_memory = [](Pid thread) { return read_status(thread).value_or(ProcessStatus()).has_memory; };
    if (has_memory(pid_)) return pid_;
    const std::vector<Pid> threads = list_threads(pid_);
    const auto found = std::ranges::find_if(threads, has_memory);
    return found == threads.end() ? pid_ : *found;
}

// The address space outlives an exec if another process shares it, as after vfork. The auxiliary vector tells then: it
// has the new program's random addresses, and its user.
bool OpenedProcess::is_same_image() const {
    return !has_ended(access_) && (auxiliary_vector_of(pid_) == auxiliary_vector_ ||
                                   auxiliary_vector_of(thread_with_memory()) == auxiliary_vector_);
}

}  // namespace heaptap::looks
