#include "heap/looks/helper/identity.h"

#include <sys/stat.h>

#include <ctime>

#include "system/process/proc_files.h"

namespace heaptap::looks {
namespace {

constexpr std::uint64_t kMaxCommandBytes = 4096;
// Numbers of fields of /proc/PID/stat, as in proc_pid_stat(5).
constexpr int kStartTimeField = 22;
constexpr int kArgumentsStartField = 48;
constexpr int kArgumentsEndField = 49;

std::int64_t milliseconds_of(timespec time) { return time.tv_sec * 1000 + time.tv_nsec / 1'000'000; }

std::int64_t milliseconds_on(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return milliseconds_of(time);
}

// Reading /proc/PID/cmdline would swap its page in.
std::optional<std::vector<std::string>> read_arguments(std::string_view stat, std::shared_ptr<ProcessAccess> access) {
    const std::uint64_t start = parse_stat_field(stat, kArgumentsStartField).value_or(0);
    std::string text(std::min(parse_stat_field(stat, kArgumentsEndField).value_or(0) - start, kMaxCommandBytes), '\0');
    const auto result = ProcessMemory(std::move(access)).read(start, std::as_writable_bytes(std::span(text)));
    return result == MemoryReader::Result::Read && !text.empty() ? std::optional(parse_cmdline(text)) : std::nullopt;
}

}  // namespace

bool has_ended(const ProcessAccess& process) {
    std::uint64_t entry = 0;
    return pread(process.page_map(), &entry, sizeof entry, 0) != sizeof entry;
}

Identity read_identity(Pid pid, Pid thread, std::shared_ptr<ProcessAccess> access) {
    const auto text_of = [](Pid id, std::string_view name) {
        return read_file_start(proc_path(id, name)).value_or("");
    };
    const std::string status = text_of(thread, "status");
    const auto size = [&](std::string_view label) { return parse_kibibytes(status, label); };
    const auto since_boot =
        parse_stat_field(text_of(pid, "stat"), kStartTimeField).value_or(0) * 1000 / sysconf(_SC_CLK_TCK);
    Identity subject{.pid = pid,
                     .parent = parse_status(status).parent,
                     .comm = text_of(pid, "comm"),
                     .cmdline = read_arguments(text_of(thread, "stat"), std::move(access)),
                     .started_ms = milliseconds_on(CLOCK_REALTIME) - milliseconds_on(CLOCK_BOOTTIME) +
                                   static_cast<std::int64_t>(since_boot),
                     .max_rss_bytes = size("VmHWM:"),
                     .swapped_bytes = size("VmSwap:")};
    subject.page_faults = read_page_faults(pid);
    if (subject.comm.ends_with('\n')) subject.comm.pop_back();
    if (const auto anonymous = size("RssAnon:")) {
        subject.rss = {*anonymous, size("RssFile:").value_or(0), size("RssShmem:").value_or(0)};
    }
    return subject;
}

Identity identity_of(const CoreLayout& core, int file) {
    struct stat status {};
    fstat(file, &status);
    Identity subject{.pid = core.pid,
                     .comm = core.comm.empty() ? "core" : core.comm,
                     .started_ms = std::max<std::int64_t>(milliseconds_of(status.st_mtim), 0),
                     .is_core = true};
    if (!core.command.empty()) subject.cmdline = {core.command};
    return subject;
}

}  // namespace heaptap::looks
