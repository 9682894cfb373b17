#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"

namespace heaptap {

/// A file that appears whole or not at all. Devices, FIFOs and /dev/stdout are written in place, and a symbolic link is
/// followed. The new file inherits the owner and mode of the file that it replaces, unless another user could have
/// planted that file.
class OutputFile {
  public:
    /// Throws Error if `path` cannot be written. Changes nothing on disk.
    explicit OutputFile(std::string path);

    [[nodiscard]] const std::string& path() const { return path_; }
    /// Throws Error, leaving any earlier file as it was.
    void commit(std::string_view contents);

  private:
    void enter_folder_of(const std::string& file);
    void enter_folder_behind_link();
    void replace(std::string_view contents) const;

    std::string path_;
    std::optional<struct stat> earlier_;
    Fd stream_;  // one of our own descriptors, if the path names it
    Fd folder_;  // where `name_` is replaced; empty for whatever is written in place
    std::string name_;
};

/// Throws Error if standard output does not take all of `text`.
void write_standard_output(std::string_view text);

}  // namespace heaptap
