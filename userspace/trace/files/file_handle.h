#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/fd.h"

namespace heaptap {

/// Refers to a user's file without having it open. Closing an open file waits for its file system, so a frozen FUSE
/// server can block that forever, even at exit. Closing an O_PATH descriptor never waits.
class FileHandle {
  public:
    /// `file` is an O_PATH descriptor, or a memfd of heaptap's own.
    explicit FileHandle(Fd file) : file_(std::move(file)), version_(cached_version()) {}

    [[nodiscard]] int fd() const { return file_.get(); }
    [[nodiscard]] std::uint64_t size() const { return version_ ? version_->size : 0; }
    /// Whether the file has been written to since the handle was made. If so, its old offsets are not safe to probe.
    [[nodiscard]] bool changed() const { return !version_ || cached_version() != version_; }
    /// Whether the file has been unlinked, so that holding it keeps disk space in use.
    [[nodiscard]] bool deleted() const;

  private:
    struct Version {
        std::uint64_t size;
        std::int64_t modified_seconds;
        std::uint32_t modified_nanoseconds;

        bool operator==(const Version&) const = default;
    };

    /// From the kernel's cached attributes, without asking a FUSE or NFS server.
    [[nodiscard]] std::optional<Version> cached_version() const;

    Fd file_;
    std::optional<Version> version_;
};

using SharedHandle = std::shared_ptr<const FileHandle>;

}  // namespace heaptap
