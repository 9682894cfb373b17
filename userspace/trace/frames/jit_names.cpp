#include "trace/frames/jit_names.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include "system/process/proc_files.h"

namespace heaptap {

JitNames::JitNames(Pid thread, std::shared_ptr<NameQueue> queue, const FileMemory& memory)
    : NameTable("[jit]", std::move(queue), memory.jit_names),
      pid_(thread),
      inner_pid_(raw(thread)),
      root_(std::make_shared<const Fd>(open_root(thread))) {
    if (const auto status = read_status(thread)) {
        pid_ = status->process;
        inner_pid_ = status->inner_pid;
    }
    learn_owner();
}

// /proc/PID belongs to the process's effective user, or to root once the process has ended.
void JitNames::learn_owner() {
    struct stat status {};
    if (stat(proc_path(pid_, "").c_str(), &status) == 0 && status.st_uid != 0) owner_ = status.st_uid;
}

NameTable::Lookup JitNames::look_up(FileInspector& inspector, std::span<const std::uint64_t> addresses) {
    auto held = lock();
    const std::shared_ptr<const Fd> root = root_;
    const bool running = !closed();
    held.unlock();
    if (!root) return {};
    if (running) learn_owner();  // a service may give up root after it has started

    auto [locations, failure] = inspector.name_jit_code(root->get(), inner_pid_, owner_, addresses);
    if (failure) {
        return {.note =
                    fmt::format("Generated code has no names from /tmp/perf-{}.map: {}.", inner_pid_, failure->reason)};
    }
    // A runtime may write an entry well after it has run the code.
    for (SourceLocation& location : locations) {
        if (!location.frames.front().function) location.frames.clear();
    }
    return {.locations = std::move(locations)};
}

}  // namespace heaptap
