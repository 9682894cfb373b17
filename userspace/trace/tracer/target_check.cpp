#include "trace/tracer/target_check.h"

#include <fmt/format.h>

#include "base/error.h"
#include "system/process/proc_files.h"
#include "trace/files/file_inspector.h"
#include "trace/kernel/features.h"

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

    FileInspector inspector(FileInspector::kTableLimits);
    const FileInspector::Located program = inspector.locate_program(pid);
    if (!program.failure && (program.error == EACCES || program.error == EPERM)) {
        const auto missing = missing_capabilities_for_other_users();
        if (missing.empty())
            throw Error("the program of process {} cannot be read; a security module may forbid it", raw(pid));
        throw Error("process {} belongs to another user, and heaptap lacks {}; run it as root", raw(pid),
                    fmt::join(missing, " and "));
    }
    // Any other trouble with the file may be temporary. If it lasts, the report explains it.
    if (!program.file) return;
    if (const auto refusal = inspector.read_header(program.file, "its program").header.refusal) {
        throw Error("process {} cannot be traced: {}. Use --no-heap to watch its RSS", raw(pid), *refusal);
    }
}

}  // namespace heaptap
