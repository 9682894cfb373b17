#include "base/output_file.h"

#include <fcntl.h>

#include <charconv>
#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/text.h"

namespace heaptap {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;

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

bool is_same_file(const struct stat& one, const struct stat& other) {
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/// The descriptor of this process that `path` names, if any. Reopening the path would give a separate file offset, and
/// fails for a socket.
std::optional<int> own_descriptor(std::string_view path, const std::optional<struct stat>& link_target) {
    for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
        if (!path.starts_with(folder)) continue;
        int number = -1;
        if (std::from_chars(path.begin() + folder.size(), path.end(), number).ptr == path.end()) return number;
    }
    for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
        struct stat open_file {};
        if (link_target && fstat(number, &open_file) == 0 && is_same_file(open_file, *link_target)) return number;
    }
    return std::nullopt;
}

/// A hidden file that is removed again unless it is published.
class Draft {
  public:
    Draft(const Fd& folder, mode_t mode, std::string_view path)
        : folder_(folder.get()), file_(openat(folder_, name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode)) {
        if (!file_) refuse(path, fmt::format("its folder takes no new file ({})", errno_text()));
    }
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() { unlinkat(folder_, name_.c_str(), 0); }

    [[nodiscard]] int fd() const { return file_.get(); }
    /// False with errno set on failure.
    [[nodiscard]] bool publish(const std::string& name) const {
        return fsync(fd()) == 0 && renameat(folder_, name_.c_str(), folder_, name.c_str()) == 0;
    }

  private:
    std::string name_ = fmt::format(".heaptap-{:08x}", std::random_device()());
    int folder_;
    Fd file_;
};

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
    if (path_.empty()) throw Error("the name of the output file is empty");
    struct stat status {};
    const bool is_link = lstat(path_.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
    if (stat(path_.c_str(), &status) == 0) earlier_ = status;
    if (!earlier_ && errno != ENOENT) refuse(path_, errno_text());
    if (earlier_ && S_ISDIR(status.st_mode)) refuse(path_, "it is a folder; name a file in it");

    if (const auto descriptor = own_descriptor(path_, is_link ? earlier_ : std::nullopt)) {
        stream_.reset(fcntl(*descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
        if (!stream_ || (fcntl(stream_.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) {
            refuse(path_, "it is not open for writing");
        }
        return;
    }
    if (earlier_ && S_ISSOCK(status.st_mode)) refuse(path_, "it is a socket");
    if (earlier_ && faccessat(AT_FDCWD, path_.c_str(), W_OK, AT_EACCESS) != 0) refuse(path_, errno_text());
    // Opening a FIFO waits for its reader, so that is left to `commit`.
    if (earlier_ && !S_ISREG(status.st_mode)) return;

    is_link ? enter_folder_behind_link() : enter_folder_of(path_);
    const Draft trial(folder_, kNewFileMode, path_);
}

void OutputFile::enter_folder_of(const std::string& file) {
    const fs::path place = file;
    const fs::path folder = place.has_parent_path() ? place.parent_path() : ".";
    folder_.reset(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder_ && errno == ENOENT) refuse(path_, fmt::format("there is no folder {}", printable(folder.native())));
    if (!folder_) refuse(path_, errno_text());
    name_ = place.filename();
}

// Only the kernel enforces fs.protected_symlinks, so let it follow the link, and check that it reached the file that is
// to be replaced. It follows a dangling link only when it creates the target.
void OutputFile::enter_folder_behind_link() {
    const int flags = earlier_ ? O_PATH : O_CREAT | O_WRONLY | O_NONBLOCK | O_NOCTTY;
    const Fd reached(open(path_.c_str(), flags | O_CLOEXEC, kNewFileMode));
    struct stat by_kernel {};
    if (!reached || fstat(reached.get(), &by_kernel) != 0) refuse(path_, errno_text());

    std::error_code failure;
    const fs::path target = fs::canonical(path_, failure);
    if (failure) refuse(path_, failure.message());
    enter_folder_of(target);
    struct stat by_name {};
    if (fstatat(folder_.get(), name_.c_str(), &by_name, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(by_name.st_mode) ||
        !is_same_file(by_name, earlier_.value_or(by_kernel)) || (!earlier_ && by_name.st_size != 0)) {
        refuse(path_, "the link changed while it was being followed");
    }
    if (!earlier_) unlinkat(folder_.get(), name_.c_str(), 0);
}

void OutputFile::commit(std::string_view contents) {
    if (folder_) return replace(contents);
    if (!stream_) {
        // With O_CREAT the kernel applies fs.protected_fifos, as it does to a shell's `>`.
        stream_.reset(open(path_.c_str(), O_CREAT | O_WRONLY | O_NOCTTY | O_CLOEXEC, kNewFileMode));
        struct stat opened {};
        if (!stream_ || fstat(stream_.get(), &opened) != 0) refuse(path_, errno_text());
        if (!is_same_file(opened, *earlier_) || opened.st_mode != earlier_->st_mode ||
            opened.st_uid != earlier_->st_uid)
            refuse(path_, "another file has taken its place");
    }
    const Fd stream = std::move(stream_);  // closed here, so that a reader sees the end
    write_all(stream.get(), contents, path_);
}

void OutputFile::replace(std::string_view contents) const {
    const Draft draft(folder_, earlier_ ? earlier_->st_mode & kNewFileMode : kNewFileMode, path_);
    // The rule of fs.protected_regular: in a folder like /tmp, anyone may have planted the name.
    struct stat folder {};
    if (earlier_ && fstat(folder_.get(), &folder) == 0 &&
        ((folder.st_mode & S_ISVTX) == 0 || earlier_->st_uid == geteuid() || earlier_->st_uid == folder.st_uid)) {
        // Only root may give a file away; anyone else ends up owning the new one.
        [[maybe_unused]] const int given_away = fchown(draft.fd(), earlier_->st_uid, earlier_->st_gid);
        fchmod(draft.fd(), earlier_->st_mode & ACCESSPERMS);
    }
    write_all(draft.fd(), contents, path_);
    if (!draft.publish(name_)) refuse(path_, errno_text());
}

void write_standard_output(std::string_view text) { write_all(STDOUT_FILENO, text, "standard output"); }

}  // namespace heaptap
