#include "trace/files/helper/file_lookup.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "system/helper/locate.h"

namespace heaptap {
namespace {

/// Runs `identify_file` of bpf/core/queries.bpf.h. Retries while that returns 0, which means a held mmap lock.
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

/// Whether the file can be read, and is what the request asks for.
bool examine(const Request& request, int handle, int key_program, Reply& reply) {
    const Fd file = open_regular_file(handle);
    if (!file) return false;
    if (request.action == Request::Action::LocatePerfMap) {
        // Anyone may write to /tmp, and so could forge the names of another user's frames.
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
        handle = locate_mapped(request.pid, request.file, root, guard);
    } else if (request.action == Request::Action::LocateProgram) {
        handle = locate_in_proc(request.pid, "exe", guard);
    } else {
        handle = locate_by_path(root, request.file.path, FinalSymlink::Refuse, guard);
    }
    const auto is_fit = [&] { return examine(request, handle.get(), given[Slot::Program].get(), reply); };
    if (handle && guard.touch(StallGuard::file_system_of(handle.get()), is_fit)) return handle;
    reply.error = errno;
    return {};
}

}  // namespace heaptap
