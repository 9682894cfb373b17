#pragma once

#include "support/child.h"
#include "support/process_tree.h"
#include "system/process/proc_files.h"

namespace heaptap::test {

inline bool is_alive(Pid pid) { return read_status(pid).value_or(ProcessStatus()).has_memory; }

/// Waits until heaptap has a running helper of that name, other than `except`.
inline Pid await_helper(const Child& heaptap, const std::string& name, Pid except = {}) {
    Pid found{};
    const bool has_one = eventually([&] {
        for (const Pid pid : descendants_of(Pid{heaptap.pid()})) {
            if (pid != except && is_alive(pid) && read_file_start(proc_path(pid, "comm")) == name + '\n') found = pid;
        }
        return found != Pid{} || !is_alive(Pid{heaptap.pid()});
    });
    if (!has_one || found == Pid{}) throw std::runtime_error("heaptap has no " + name + ": " + heaptap.err());
    return found;
}

}  // namespace heaptap::test
