#include "tracer/target_check.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/error.h"
#include "elf/elf_file.h"
#include "kernel/features.h"
#include "process/proc_files.h"

namespace heaptap {

void check_target(Pid pid, bool for_tracing) {
    const auto status = read_status(pid);
    if (!status) throw Error("no such process: {}; check the id with ps, or select by name with --comm", raw(pid));
    if (status->process != pid) throw Error("{} is a thread; give its process, {}", raw(pid), raw(status->process));
    if (status->zombie && status->threads <= 1)
        throw Error("process {} has exited already, and waits for its parent to reap it", raw(pid));
    if (status->zombie) return;  // its other threads run on
    if (!status->has_memory)
        throw Error("process {} is a kernel thread or is exiting, and has no memory to trace", raw(pid));
    if (!for_tracing) return;

    Fd program(open(proc_path(pid, "exe").c_str(), O_RDONLY | O_CLOEXEC));
    if (!program && (errno == EACCES || errno == EPERM)) {
        const auto missing = missing_capabilities_for_other_users();
        if (missing.empty())
            throw Error("the program of process {} cannot be read; a security module may forbid it", raw(pid));
        throw Error("process {} belongs to another user, and heaptap lacks {}; run it as root", raw(pid),
                    fmt::join(missing, " and "));
    }
    if (!program) return;
    try {
        const ElfFile readable(std::move(program), "its program");
    } catch (const Error& error) {
        throw Error("process {} cannot be traced: {}. Use --no-heap to watch its RSS", raw(pid), error.what());
    }
}

}  // namespace heaptap
