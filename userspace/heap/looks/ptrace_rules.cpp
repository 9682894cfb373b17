#include "heap/looks/ptrace_rules.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>

#include "system/process/proc_files.h"

namespace heaptap::looks {
namespace {

bool may_ptrace_any() {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    return syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE)) != 0;
}

std::optional<uid_t> owner_of(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

}  // namespace

// See "Ptrace access mode checking" in ptrace(2).
std::string why_forbidden(const PtraceRules& rules) {
    if (rules.yama_scope >= 3)
        return "kernel.yama.ptrace_scope is 3, which forbids that to everyone until the next boot";
    if (rules.is_root && !rules.has_capability) {
        return "heaptap lacks CAP_SYS_PTRACE; in a container, start it with --cap-add SYS_PTRACE, or run it on the "
               "host";
    }
    if (!rules.is_root && !rules.is_same_user) return "it belongs to another user; run heaptap as that user or as root";
    if (!rules.is_root && !rules.is_dumpable) {
        return "it has changed its user or made itself undumpable, so only root may read it; run heaptap with sudo";
    }
    if (!rules.has_capability && rules.yama_scope > 0) {
        return fmt::format(
            "kernel.yama.ptrace_scope is {}; run heaptap with sudo, or allow it with "
            "`sudo sysctl kernel.yama.ptrace_scope=0`",
            rules.yama_scope);
    }
    return rules.is_root
               ? "a security module such as SELinux or AppArmor forbids it, or heaptap lacks CAP_DAC_READ_SEARCH"
               : "it has groups or capabilities that you lack, or a security module forbids it; run heaptap with sudo";
}

// /proc/PID belongs to the process's user. The files in it belong to root if the process is not dumpable.
std::string why_forbidden(Pid pid) {
    const auto user = owner_of(proc_path(pid, ""));
    return why_forbidden(
        {.is_root = geteuid() == 0,
         .has_capability = may_ptrace_any(),
         .is_same_user = user == geteuid(),
         .is_dumpable = owner_of(proc_path(pid, "mem")) == user,
         .yama_scope = static_cast<int>(read_number("/proc/sys/kernel/yama/ptrace_scope").value_or(0))});
}

}  // namespace heaptap::looks
