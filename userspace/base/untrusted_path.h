#pragma once

#include <string>

#include "base/fd.h"

namespace heaptap {

enum class FinalSymlink { Follow, Refuse };

/// Opens `path` for reading if it is a regular file with contents, without ever opening a FIFO or a device.
/// Neither `..` nor a symlink leads out of the folder `root`. With AT_FDCWD the path is one of heaptap's own.
Fd open_regular_file(int root, const std::string& path, FinalSymlink symlink);

}  // namespace heaptap
