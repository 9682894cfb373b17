#include "trace/frames/proc.h"

#include <fcntl.h>
#include <climits>

#include "base/untrusted_path.h"
#include "system/cgroup/cgroups.h"

namespace heaptap {

// The kernel adds up all threads for each reading, and a process's switches ask one after another.
std::optional<Duration> Proc::cpu_time(Pid pid) const {
    constexpr int kReusesInLengths = 30;
    const std::scoped_lock lock(cpu_mutex_);
    const Instant start = now();
    if (last_cpu_.pid != pid || start >= last_cpu_.good_until) {
        last_cpu_ = {pid, read_cpu_time(pid)};
        last_cpu_.good_until =
            start + std::min<Duration>(kReusesInLengths * (now() - start), std::chrono::milliseconds(4));
    }
    return last_cpu_.time;
}

double Proc::cpu_share(Pid pid) {
    return ask(pid, [pid] { return heaptap::cpu_share(pid); }).value_or(1);
}

std::optional<std::vector<std::string>> Proc::cmdline(Pid thread, std::size_t limit) {
    return ask(thread, [=] { return read_cmdline(thread, limit); }).value_or(std::nullopt);
}

std::vector<std::string> Proc::environment(Pid thread) {
    constexpr std::size_t kMaxBytes = 1 << 20;
    const auto text =
        ask(thread, [=] { return read_file_start(proc_path(thread, "environ"), kMaxBytes).value_or(""); });
    return split_cmdline(text.value_or(""));
}

std::string Proc::link_target(Pid thread, const std::string& path) {
    const auto read_link = [=] {
        return read_link_at(locate_file(open_root(thread).get(), path, FinalSymlink::Refuse).get(), "");
    };
    return ask(thread, read_link).value_or("");
}

std::optional<Labels> Proc::labels(Pid pid) {
    const auto read_labels = [pid] {
        const auto memberships = read_cgroups(pid);
        return memberships.empty() ? std::nullopt : std::optional(labels_of(memberships));
    };
    return ask(pid, read_labels).value_or(std::nullopt);
}

std::optional<std::uint64_t> Proc::pss_bytes(Pid thread) {
    return ask(thread, [=] { return read_pss(thread); }).value_or(std::nullopt);
}

std::function<std::unique_ptr<MemoryReader>()> Proc::memory(Pid thread) {
    return [thread] { return std::make_unique<ProcessMemory>(thread); };
}

std::uint64_t Proc::own_anonymous_bytes() {
    return parse_kibibytes(read_file_start("/proc/self/status").value_or(""), "RssAnon:").value_or(0);
}

}  // namespace heaptap
