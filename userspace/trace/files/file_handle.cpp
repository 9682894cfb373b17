#include "trace/files/file_handle.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/untrusted_path.h"

namespace heaptap {

std::optional<FileHandle::Version> FileHandle::cached_version() const {
    struct statx status {};
    if (!read_cached_status(fd(), "", STATX_SIZE | STATX_MTIME, status)) return {};
    return Version{status.stx_size, status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec};
}

// Reading this link uses only the dentry cache, so it cannot block on the file system.
bool FileHandle::deleted() const {
    std::error_code error;
    return std::filesystem::read_symlink(descriptor_path(fd()), error).native().ends_with(" (deleted)");
}

}  // namespace heaptap
