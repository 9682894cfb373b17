// Opening a FIFO can block, and opening a device can have side effects, so a user's path is first located, then opened
// if it is safe. Both steps can block on the file system, so they belong in a helper's opener process.
#pragma once

#include <sys/stat.h>

#include <string>

#include "base/fd.h"

namespace heaptap {

/// How a path to debug data is resolved.
enum class SearchRoot : std::uint8_t {
    ProcessRoot,  // a file beneath the traced process's root folder
    OwnRoot,      // a file as heaptap sees it
    Folder,       // one of the user's folders of debug files, to be listed
};

enum class FinalSymlink { Follow, Refuse };

/// An O_PATH descriptor. Neither `..` nor a symlink leads out of the folder `root`. With AT_FDCWD the path is one of
/// heaptap's own.
Fd locate_file(int root, const std::string& path, FinalSymlink symlink);

/// The target of a symlink, or nothing. With an empty name, `folder` is the link itself.
std::string read_link_at(int folder, const std::string& name);

/// The kernel's cached status of a file, without asking its file system. An empty path means `folder` itself.
bool read_cached_status(int folder, const std::string& path, unsigned wanted, struct statx& status);

/// Opens what `handle` refers to for reading, if it is a regular file with contents.
Fd open_regular_file(int handle);

/// The path that leads to whatever a descriptor of this process refers to.
std::string descriptor_path(int descriptor);

}  // namespace heaptap
