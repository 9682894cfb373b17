#include "base/untrusted_path.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <vector>

namespace heaptap {
namespace {

/// Pushes in reverse, so that the first component is popped first.
void push_components(const std::filesystem::path& path, std::vector<std::string>& pending) {
    for (auto part = path.end(); part != path.begin();) pending.push_back(*--part);
}

}  // namespace

std::string read_link_at(int folder, const std::string& name) {
    std::string target(PATH_MAX, '\0');
    target.resize(std::max<ssize_t>(readlinkat(folder, name.c_str(), target.data(), target.size()), 0));
    return target;
}

// Emulates openat2 with RESOLVE_IN_ROOT, which needs Linux 5.6. The kernel is never given a `..`, nor a link to follow.
Fd locate_file(int root, const std::string& path, FinalSymlink symlink) {
    constexpr int kFlags = O_PATH | O_CLOEXEC;
    constexpr std::size_t kMaxDepth = 256;
    if (root == AT_FDCWD) return Fd(open(path.c_str(), kFlags | (symlink == FinalSymlink::Refuse ? O_NOFOLLOW : 0)));
    std::vector<Fd> way;
    std::vector<std::string> pending;
    push_components(path, pending);
    for (int links_left = 40; !pending.empty();) {
        const std::string name = std::move(pending.back());
        pending.pop_back();
        if (name == "/") way.clear();
        if (name == ".." && !way.empty()) way.pop_back();
        if (name.empty() || name == "/" || name == "." || name == "..") continue;
        const int folder = way.empty() ? root : way.back().get();
        const std::string target = pending.empty() && symlink == FinalSymlink::Refuse ? "" : read_link_at(folder, name);
        errno = ELOOP;
        if (way.size() == kMaxDepth || (!target.empty() && links_left-- == 0)) return {};
        if (!target.empty()) {
            push_components(target, pending);
        } else if (!way.emplace_back(
                       openat(folder, name.c_str(), kFlags | O_NOFOLLOW | (pending.empty() ? 0 : O_DIRECTORY)))) {
            return {};
        }
    }
    return way.empty() ? Fd(openat(root, ".", kFlags)) : std::move(way.back());
}

bool read_cached_status(int folder, const std::string& path, unsigned wanted, struct statx& status) {
    // Before Linux 4.11, glibc emulates statx, and rejects AT_STATX_DONT_SYNC.
    return statx(folder, path.c_str(), AT_EMPTY_PATH | AT_STATX_DONT_SYNC, wanted, &status) == 0 ||
           (errno == EINVAL && statx(folder, path.c_str(), AT_EMPTY_PATH, wanted, &status) == 0);
}

Fd open_regular_file(int handle) {
    struct stat status {};
    errno = EINVAL;
    // Reject the files of /proc, some of which block or consume what is read. They are regular, but have size 0.
    if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return {};
    // O_NONBLOCK: the file's owner could otherwise stall the open with a lease.
    return Fd(open(descriptor_path(handle).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

std::string descriptor_path(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

}  // namespace heaptap
