#include "inspector/helper/locate.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/untrusted_path.h"
#include "process/proc_files.h"

namespace heaptap {
namespace {

bool starts_as_elf(int file) {
    std::array<char, SELFMAG> magic{};
    return pread(file, magic.data(), SELFMAG, 0) == SELFMAG && std::string_view(magic.data(), SELFMAG) == ELFMAG;
}

/// Runs `identify_file` of queries.bpf.h, which gives 0 while another holds this process's mmap lock.
std::optional<std::uint64_t> half_of_key(int program, const void* page, std::uint64_t shift) {
    const std::array<std::uint64_t, 2> arguments{reinterpret_cast<std::uintptr_t>(page), shift};
    while (true) {
        bpf_attr run{};
        run.test.prog_fd = program;
        run.test.ctx_in = reinterpret_cast<std::uintptr_t>(arguments.data());
        run.test.ctx_size_in = sizeof arguments;
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run.test) != 0) return std::nullopt;
        if (run.test.retval != 0) return std::uint64_t{run.test.retval} << shift;
        usleep(100);
    }
}

std::optional<std::uint64_t> key_of(int program, int file) {
    void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    if (page == MAP_FAILED) return std::nullopt;
    const auto low = half_of_key(program, page, 0);
    const auto high = half_of_key(program, page, 32);
    munmap(page, 1);
    return low && high ? std::optional(*low | *high) : std::nullopt;
}

bool has_inode(const Fd& handle, std::uint64_t inode) {
    // With `xino`, overlayfs puts a layer's number into the top bits of what stat reports, but not into a mapping's.
    constexpr int kLayerBits = 12;
    struct statx status {};
    return handle && read_cached_status(handle.get(), "", STATX_INO, status) &&
           status.stx_ino << kLayerBits == inode << kLayerBits;
}

Fd locate_in_proc(Pid pid, const std::string& name, StallGuard& guard) {
    return guard.touch(StallGuard::process(pid),
                       [&] { return locate_file(AT_FDCWD, proc_path(pid, name), FinalSymlink::Follow); });
}

Fd locate_by_path(int root, const std::string& path, FinalSymlink symlink, StallGuard& guard) {
    if (root == -1) return {};
    return guard.touch(StallGuard::folder_of(root, path), [&] { return locate_file(root, path, symlink); });
}

Fd locate_mapped(const Request& request, int root, StallGuard& guard) {
    Fd handle = locate_in_proc(request.pid, fmt::format("map_files/{:x}-{:x}", request.start, request.end), guard);
    // If the mapping is gone or split, the file may still be at its path. A mapping record gives that as the process
    // sees it, and /proc as heaptap does.
    for (const int folder : {root, AT_FDCWD}) {
        if (!has_inode(handle, request.inode))
            handle = locate_by_path(folder, request.path, FinalSymlink::Follow, guard);
    }
    if (has_inode(handle, request.inode)) return handle;
    errno = ENOENT;
    return {};
}

/// Whether the file can be read, and is what the request asks for.
bool examine(const Request& request, int handle, int key_program, Reply& reply) {
    const Fd file = open_regular_file(handle);
    if (!file) return false;
    if (request.action == Request::Action::LocatePerfMap) {
        // Anyone may write to /tmp, and so could name another's frames.
        struct stat status {};
        errno = EPERM;
        return fstat(file.get(), &status) == 0 && (status.st_uid == request.owner || status.st_uid == 0);
    }
    reply.is_elf = starts_as_elf(file.get());
    if (key_program < 0) return true;
    reply.key = key_of(key_program, file.get()).value_or(0);
    return reply.key != 0;
}

}  // namespace

Fd locate_for(const Request& request, const Descriptors& given, StallGuard& guard, Reply& reply) {
    const int root = given[Slot::Root].get();
    errno = ENOENT;
    Fd handle;
    if (request.action == Request::Action::LocateMapped) {
        handle = locate_mapped(request, root, guard);
    } else if (request.action == Request::Action::LocateProgram) {
        handle = locate_in_proc(request.pid, "exe", guard);
    } else {
        handle = locate_by_path(root, request.path, FinalSymlink::Refuse, guard);
    }
    const auto is_fit = [&] { return examine(request, handle.get(), given[Slot::KeyProgram].get(), reply); };
    if (handle && guard.touch(StallGuard::file_system_of(handle.get()), is_fit)) return handle;
    reply.error = errno;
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
