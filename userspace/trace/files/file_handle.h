#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "base/fd.h"

namespace heaptap {

/// Keeps a user's file within reach without having it open. Closing an open file waits for its file system, which a
/// frozen FUSE server prolongs for good, even at exit. Closing an O_PATH descriptor does not.
class FileHandle {
  public:
    /// `file` is an O_PATH descriptor, or a memfd of heaptap's own.
    explicit FileHandle(Fd file) : file_(std::move(file)), version_(cached_version()) {}

    [[nodiscard]] int fd() const { return file_.get(); }
    [[nodiscard]] std::uint64_t size() const { return version_ ? version_->size : 0; }
    /// Whether the file has been written to since. Offsets taken from it are then no longer safe to probe.
    [[nodiscard]] bool changed() const { return !version_ || cached_version() != version_; }
    /// Whether it has lost its name, so that holding it keeps disk space in use.
    [[nodiscard]] bool deleted() const;

  private:
    struct Version {
        std::uint64_t size;
        std::int64_t modified_seconds;
        std::uint32_t modified_nanoseconds;

        bool operator==(const Version&) const = default;
    };

    /// What the kernel last knew, without asking a FUSE or NFS server.
    [[nodiscard]] std::optional<Version> cached_version() const;

    Fd file_;
    std::optional<Version> version_;
};

using SharedHandle = std::shared_ptr<const FileHandle>;

}  // namespace heaptap
