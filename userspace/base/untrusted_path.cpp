#include "base/untrusted_path.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

namespace heaptap {

Fd locate_file(int root, const std::string& path, FinalSymlink symlink) {
    const int flags = O_PATH | O_CLOEXEC | (symlink == FinalSymlink::Refuse ? O_NOFOLLOW : 0);
    if (root == AT_FDCWD) return Fd(open(path.c_str(), flags));
    const open_how how{.flags = static_cast<unsigned>(flags), .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    // The kernel gives up with EAGAIN when a rename or a mount anywhere races with a `..` in the path.
    constexpr int kAttempts = 8;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
        Fd found(static_cast<int>(syscall(SYS_openat2, root, path.c_str(), &how, sizeof how)));
        if (found || errno != EAGAIN) return found;
    }
    return {};
}

Fd open_regular_file(int handle) {
    struct stat status {};
    errno = EINVAL;
    // The files of /proc, some of which block or consume what is read, are regular but have no size.
    if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return {};
    // O_NONBLOCK: its owner could otherwise stall the open with a lease.
    return Fd(open(descriptor_path(handle).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

std::string descriptor_path(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

}  // namespace heaptap
