#include "system/helper/locate.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/untrusted_path.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

bool has_inode(const Fd& handle, std::uint64_t inode) {
    // With `xino`, overlayfs puts a layer's number into the top bits of what stat reports, but not into a mapping's.
    constexpr int kLayerBits = 12;
    struct statx status {};
    return handle && read_cached_status(handle.get(), "", STATX_INO, status) &&
           status.stx_ino << kLayerBits == inode << kLayerBits;
}

}  // namespace

bool starts_as_elf(int file) {
    std::array<char, SELFMAG> magic{};
    return pread(file, magic.data(), SELFMAG, 0) == SELFMAG && std::string_view(magic.data(), SELFMAG) == ELFMAG;
}

Fd locate_in_proc(Pid pid, const std::string& name, StallGuard& guard) {
    return guard.touch(StallGuard::process(pid),
                       [&] { return locate_file(AT_FDCWD, proc_path(pid, name), FinalSymlink::Follow); });
}

Fd locate_by_path(int root, const std::string& path, FinalSymlink symlink, StallGuard& guard) {
    if (root == -1) return {};
    return guard.touch(StallGuard::folder_of(root, path), [&] { return locate_file(root, path, symlink); });
}

Fd locate_mapped(Pid thread, const Mapping& mapping, int root, StallGuard& guard) {
    Fd handle = locate_in_proc(thread, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end), guard);
    // If the mapping is gone or split, the file may still be at its path. A perf mmap record gives the path under the
    // process's root, and /proc under heaptap's, so try both.
    for (const int folder : {root, AT_FDCWD}) {
        if (!has_inode(handle, mapping.inode))
            handle = locate_by_path(folder, mapping.path, FinalSymlink::Follow, guard);
    }
    if (has_inode(handle, mapping.inode)) return handle;
    errno = ENOENT;
    return {};
}

Fd open_elf_at(int root, const std::string& path, StallGuard& guard) {
    const Fd handle = locate_by_path(root, path, FinalSymlink::Follow, guard);
    if (!handle) return {};
    return guard.touch(StallGuard::file_system_of(handle.get()), [&] {
        Fd file = open_regular_file(handle.get());
        return file && starts_as_elf(file.get()) ? std::move(file) : Fd();
    });
}

}  // namespace heaptap
