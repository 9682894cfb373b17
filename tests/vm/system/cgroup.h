#pragma once

#include <unistd.h>

#include <filesystem>

#include "support/child.h"
#include "support/paths.h"
#include "support/tracing/trace.h"

namespace heaptap::test {

/// Removed at the end of the scope, so it must outlive its processes.
class Cgroup {
  public:
    explicit Cgroup(const std::string& name)
        : path_((is_legacy() ? "/sys/fs/cgroup/memory/" : "/sys/fs/cgroup/") + name) {
        std::filesystem::create_directory(path_);
    }
    Cgroup(const Cgroup&) = delete;
    Cgroup& operator=(const Cgroup&) = delete;
    ~Cgroup() {
        eventually([&] { return rmdir(path_.c_str()) == 0; }, std::chrono::seconds(10));
    }

    static bool is_legacy() { return !std::filesystem::exists("/sys/fs/cgroup/cgroup.controllers"); }
    [[nodiscard]] const std::string& path() const { return path_; }
    void set(const std::string& file, std::string_view value) const { write_text(path_ + "/" + file, value); }
    /// A command that runs `command` inside, with the same pid.
    [[nodiscard]] Arguments around(const Arguments& command) const {
        return joined({"sh", "-c", R"(echo 0 >"$0/cgroup.procs" && exec "$@")", path_}, command);
    }

  private:
    std::string path_;
};

}  // namespace heaptap::test
