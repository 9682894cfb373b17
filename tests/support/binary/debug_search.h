#pragma once

#include <fcntl.h>

#include "base/untrusted_path.h"
#include "binary/symbols/symbolizer.h"

namespace heaptap::test {

/// A search that opens files in this process. `root` is the traced process's root folder, if there is one.
inline DebugSearch search_in(const std::string& root = {}, std::vector<std::string> directories = {}) {
    const auto open_directly = [root](SearchRoot where, const std::string& path) {
        if (where == SearchRoot::Folder) return Fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        const Fd folder(open(root.c_str(), O_PATH | O_CLOEXEC));
        const int start = where == SearchRoot::OwnRoot ? AT_FDCWD : folder.get();
        return open_regular_file(locate_file(start, path, FinalSymlink::Follow).get());
    };
    return {open_directly, std::move(directories)};
}

inline Symbolizer symbolizer_of(const std::shared_ptr<const ElfFile>& file, const DebugSearch& search = search_in()) {
    return Symbolizer(find_debug_files(file, search), search);
}

}  // namespace heaptap::test
