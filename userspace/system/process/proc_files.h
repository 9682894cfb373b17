// Small facts from /proc. A process may vanish at any moment, so nothing here throws.
#pragma once

#include <fcntl.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"
#include "base/ids.h"

namespace heaptap {

constexpr std::size_t kSmallFileBytes = 64 << 10;

/// At most the first `limit` bytes. A relative path starts at `folder`.
std::optional<std::string> read_file_start(const std::string& path, std::size_t limit = kSmallFileBytes,
                                           int folder = AT_FDCWD);
std::string proc_path(Pid pid, std::string_view name);
/// A number from the text of /proc/PID/stat. Fields count from 1, as in proc(5).
std::optional<std::uint64_t> parse_stat_field(std::string_view text, int wanted);

/// Calls `visit` with each part of `text`, empty ones included, except an empty last one.
template <typename Visit>
void for_each_part(std::string_view text, char separator, Visit visit) {
    while (!text.empty()) {
        const std::size_t end = std::min(text.find(separator), text.size());
        visit(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
}

std::vector<std::string> split_cmdline(std::string_view text);
/// As split_cmdline, but drops the NUL padding after a title that the process has set for itself.
std::vector<std::string> parse_cmdline(std::string_view text);
std::optional<std::vector<std::string>> read_cmdline(Pid pid, std::size_t limit);

struct ProcessStatus {
    Pid process{};  // differs from the id asked about if that is a thread's
    Pid parent{};
    int inner_pid = 0;     // in the process's own pid namespace
    bool zombie = false;   // of the thread asked about
    bool stopped = false;  // of that thread too; by a signal or by ptrace
    int threads = 0;
    bool has_memory = false;  // false for kernel threads and zombies
};

ProcessStatus parse_status(std::string_view text);
std::optional<ProcessStatus> read_status(Pid pid);

/// The bytes in a line such as `Pss:  120 kB`.
std::optional<std::uint64_t> parse_kibibytes(std::string_view text, std::string_view label);

/// The number that follows `label` at the start of a line of the file.
std::optional<std::uint64_t> read_number(const std::string& path, std::string_view label = "");

/// To compute PSS the kernel walks the page tables, which takes about 10 ms a GiB and blocks the process's mmap calls.
constexpr std::uint64_t kMaxRssForPss = std::uint64_t{2} << 30;
std::optional<std::uint64_t> read_pss(Pid pid);

std::vector<Pid> list_threads(Pid pid);
/// Calls `visit` with the number and the target of each descriptor, until it returns false.
void for_each_descriptor(Pid thread, const std::function<bool(const std::string&, std::string_view)>& visit);

/// User and system time of all threads, the ended ones too. Lags by up to a scheduler tick.
std::optional<Duration> read_cpu_time(Pid pid);

/// Minor and major together, from the text of /proc/PID/stat.
std::optional<std::uint64_t> parse_page_faults(std::string_view text);
std::optional<std::uint64_t> read_page_faults(Pid pid);

/// The process's root directory.
Fd open_root(Pid pid);

}  // namespace heaptap
