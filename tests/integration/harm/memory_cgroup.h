#pragma once

#include <filesystem>

#include "support/tracing/trace.h"
#include "system/cgroup/cgroups.h"
#include "system/process/proc_files.h"

namespace heaptap::test {

constexpr Bytes kMiB = 1 << 20;

/// A new memory cgroup without swap: below the test's own under v1, and beside it under v2, where a cgroup cannot have
/// both processes and limited children. Make it before the processes that are to run in it.
class MemoryCgroup {
  public:
    MemoryCgroup() {
        for (const auto& [controllers, path] : read_cgroups(Pid{getpid()})) {
            if (controllers == "memory") folder_ = "/sys/fs/cgroup/memory" + path;
            if (!controllers.empty() || !folder_.empty()) continue;
            is_unified_ = true;
            folder_ = "/sys/fs/cgroup" + std::filesystem::path(path).parent_path().string();
            write_text(folder_ / "cgroup.subtree_control", "+memory");
        }
        folder_ /= "heaptap-test-" + std::to_string(getpid());
        create_directory(folder_);
        const std::filesystem::path swap = folder_ / (is_unified_ ? "memory.swap.max" : "memory.swappiness");
        if (exists(swap)) write_text(swap, "0");
    }
    MemoryCgroup(const MemoryCgroup&) = delete;
    MemoryCgroup& operator=(const MemoryCgroup&) = delete;
    ~MemoryCgroup() {
        eventually([this] { return rmdir(folder_.c_str()) == 0; });
    }

    [[nodiscard]] Arguments inside(const Arguments& command) const {
        return joined({"sh", "-c", R"(echo $$ >"$0" && exec "$@")", folder_ / "cgroup.procs"}, command);
    }

    /// Sets the limit that far above what it is charged now.
    void leave_room(Bytes room) const {
        const Bytes charge = read_number(folder_ / (is_unified_ ? "memory.current" : "memory.usage_in_bytes")).value();
        write_text(folder_ / (is_unified_ ? "memory.max" : "memory.limit_in_bytes"), std::to_string(charge + room));
    }

    [[nodiscard]] std::uint64_t oom_kills() const {
        return read_number(folder_ / (is_unified_ ? "memory.events" : "memory.oom_control"), "oom_kill ").value();
    }

  private:
    std::filesystem::path folder_;
    bool is_unified_ = false;
};

}  // namespace heaptap::test
