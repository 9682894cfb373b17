#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <random>

#include "base/error.h"
#include "base/text.h"

namespace heaptap {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;
constexpr int kMostLinks = 40;

[[noreturn]] void refuse(std::string_view path, std::string_view reason) {
    throw Error("cannot write {}: {}", printable(path), reason);
}

void write_all(int descriptor, std::string_view text, std::string_view path) {
    while (!text.empty()) {
        const ssize_t count = write(descriptor, text.data(), text.size());
        if (count < 0 && errno != EINTR) refuse(path, errno_text());
        if (count > 0) text.remove_prefix(count);
    }
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

/// The N of /proc/self/fd/N, under any of its names.
std::optional<int> own_descriptor(const fs::path& path) {
    std::error_code ignored;
    if (!fs::equivalent(folder_of(path), "/proc/self/fd", ignored)) return std::nullopt;
    const std::string name = path.filename();
    int number = -1;
    std::from_chars(name.data(), name.data() + name.size(), number);
    return number;
}

fs::path follow_links(fs::path path) {
    for (int links = 0; links < kMostLinks && !own_descriptor(path); links++) {
        std::error_code not_a_link;
        const fs::path target = fs::read_symlink(path, not_a_link);
        if (not_a_link) break;
        path = folder_of(path) / target;
    }
    return path;
}

/// A new file that has no name, or a hidden one on file systems without O_TMPFILE, until it is published.
class Draft {
  public:
    Draft(const Fd& folder, std::string_view path) : folder_(folder.get()) {
        // Only /proc lets an unprivileged process give a name to a nameless file.
        if (access("/proc/self/fd", X_OK) == 0) {
            file_.reset(openat(folder_, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode));
        }
        if (file_) return;
        file_.reset(openat(folder_, hidden_name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode));
        if (!file_) refuse(path, fmt::format("its folder takes no new file ({})", errno_text()));
        named_ = true;
    }
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() {
        if (named_) unlinkat(folder_, hidden_name_.c_str(), 0);
    }

    [[nodiscard]] int fd() const { return file_.get(); }

    /// False with errno set on failure.
    bool publish(const std::string& name) {
        if (!named_) {
            if (link_as(name)) return true;
            if (errno != EEXIST || !link_as(hidden_name_)) return false;
        }
        named_ = renameat(folder_, hidden_name_.c_str(), folder_, name.c_str()) != 0;
        return !named_;
    }

  private:
    [[nodiscard]] bool link_as(const std::string& name) const {
        const std::string source = fmt::format("/proc/self/fd/{}", fd());
        return linkat(AT_FDCWD, source.c_str(), folder_, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    }

    int folder_;
    Fd file_;
    std::string hidden_name_ = fmt::format(".heaptap-{:08x}", std::random_device()());
    bool named_ = false;
};

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
    if (path_.empty()) throw Error("the name of the output file is empty");
    // Letting the kernel follow the links first keeps fs.protected_symlinks in force.
    struct stat status {};
    const bool exists = stat(path_.c_str(), &status) == 0;
    if (!exists && errno != ENOENT) refuse(path_, errno_text());
    if (exists && S_ISDIR(status.st_mode)) refuse(path_, "it is a folder; name a file in it");

    const fs::path target = follow_links(path_);
    if (const auto descriptor = own_descriptor(target)) {
        stream_.reset(fcntl(*descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
        if (!stream_ || (fcntl(stream_.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) {
            refuse(path_, "it is not open for writing");
        }
        return;
    }
    if (exists && S_ISSOCK(status.st_mode)) refuse(path_, "it is a socket");
    if (exists && faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) refuse(path_, errno_text());
    // Opening a FIFO waits for its reader, so that is left to `commit`.
    if (exists && !S_ISREG(status.st_mode)) return;

    const fs::path folder = folder_of(target);
    folder_.reset(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder_ && errno == ENOENT) refuse(path_, fmt::format("there is no folder {}", printable(folder.native())));
    if (!folder_) refuse(path_, errno_text());
    name_ = target.filename();
    const Draft trial(folder_, path_);
}

void OutputFile::commit(std::string_view contents) {
    if (folder_) return replace(contents);
    if (!stream_) stream_.reset(open(path_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    if (!stream_) refuse(path_, errno_text());
    const Fd stream = std::move(stream_);  // closed here, so that a reader sees the end
    write_all(stream.get(), contents, path_);
}

void OutputFile::replace(std::string_view contents) const {
    Draft draft(folder_, path_);
    struct stat old {};
    if (fstatat(folder_.get(), name_.c_str(), &old, 0) == 0) {
        // Only root may give a file away; anyone else ends up owning the new one.
        [[maybe_unused]] const int given_away = fchown(draft.fd(), old.st_uid, old.st_gid);
        fchmod(draft.fd(), old.st_mode & ACCESSPERMS);
    }
    write_all(draft.fd(), contents, path_);
    if (fsync(draft.fd()) != 0 || !draft.publish(name_)) refuse(path_, errno_text());
}

void write_standard_output(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

}  // namespace heaptap
