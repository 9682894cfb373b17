#include "system/helper/stall_guard.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/untrusted_path.h"

namespace heaptap {
namespace {

Place place_named(const std::string& name) { return Place{std::hash<std::string>()(name) | 1}; }

// A statx with an empty mask gives the device without calling into the file system.
std::string device_of(int file) {
    struct statx status {};
    read_cached_status(file, "", 0, status);
    return fmt::format("{}:{}", status.stx_dev_major, status.stx_dev_minor);
}

}  // namespace

Place StallGuard::process(Pid pid) { return place_named(fmt::format("process {}", raw(pid))); }

Place StallGuard::file_system_of(int file) { return place_named(device_of(file)); }

Place StallGuard::folder_of(int root, std::string_view path) {
    const std::string_view folder = path.substr(0, std::min(path.rfind('/'), path.find("/.build-id/")));
    return place_named(fmt::format("{} {}", root == AT_FDCWD ? "own" : device_of(root), folder));
}

void StallGuard::close(Fd file) {
    if (file) wait_for(file_system_of(file.get()), [&] { return ::close(file.release()); });
}

void StallGuard::set_child(pid_t child) {
    status_.child = child;
    publish();
}

void StallGuard::publish() const {
    const int error = errno;
    if (pwrite(status_file_, &status_, sizeof status_, 0) < 0) _exit(EXIT_FAILURE);
    errno = error;
}

}  // namespace heaptap
