#include "system/process/proc_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <ctime>
#include <filesystem>

namespace heaptap {
namespace {

int last_number(std::string_view line) {
    const std::string_view word = line.substr(line.find_last_of(" \t/") + 1);
    int number = 0;
    std::from_chars(word.begin(), word.end(), number);
    return number;
}

}  // namespace

std::optional<std::string> read_file_start(const std::string& path, std::size_t limit, int folder) {
    const Fd file(openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) return std::nullopt;
    std::string text;
    std::array<char, 16384> piece;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    while (text.size() < limit) {
        const ssize_t count = read(file.get(), piece.data(), std::min(piece.size(), limit - text.size()));
        if (count < 0) return std::nullopt;
        if (count == 0) break;
        text.append(piece.data(), count);
    }
    return text;
}

std::string proc_path(Pid pid, std::string_view name) { return fmt::format("/proc/{}/{}", raw(pid), name); }

std::vector<std::string> split_cmdline(std::string_view text) {
    std::vector<std::string> words;
    for_each_part(text, '\0', [&](std::string_view word) { words.emplace_back(word); });
    return words;
}

std::vector<std::string> parse_cmdline(std::string_view text) {
    constexpr std::size_t kMaxEmptyArguments = 4;
    const std::string_view words = text.substr(0, text.find_last_not_of('\0') + 1);
    const bool is_title = words.find('\0') == std::string_view::npos && words.find(' ') != std::string_view::npos;
    return split_cmdline(is_title || text.size() - words.size() > kMaxEmptyArguments + 1 ? words : text);
}

std::optional<std::vector<std::string>> read_cmdline(Pid pid, std::size_t limit) {
    const auto text = read_file_start(proc_path(pid, "cmdline"), limit);
    return text && !text->empty() ? std::optional(parse_cmdline(*text)) : std::nullopt;
}

std::optional<std::uint64_t> parse_kibibytes(std::string_view text, std::string_view label) {
    std::optional<std::uint64_t> bytes;
    for_each_part(text, '\n', [&](std::string_view line) {
        if (!line.starts_with(label)) return;
        line.remove_prefix(std::min(line.find_first_not_of(" \t", label.size()), line.size()));
        std::uint64_t count = 0;
        if (std::from_chars(line.begin(), line.end(), count).ec == std::errc{}) bytes = count << 10U;
    });
    return bytes;
}

ProcessStatus parse_status(std::string_view text) {
    ProcessStatus status;
    for_each_part(text, '\n', [&](std::string_view line) {
        if (line.starts_with("Tgid:")) status.process = Pid{last_number(line)};
        if (line.starts_with("Tgid:") || line.starts_with("NStgid:")) status.inner_pid = last_number(line);
        if (line.starts_with("PPid:")) status.parent = Pid{last_number(line)};
        if (line.starts_with("Threads:")) status.threads = last_number(line);
        if (line.starts_with("State:\tZ")) status.zombie = true;
        if (line.starts_with("State:\tT") || line.starts_with("State:\tt")) status.stopped = true;
        if (line.starts_with("VmRSS:")) status.has_memory = true;
    });
    return status;
}

std::optional<ProcessStatus> read_status(Pid pid) {
    const auto text = read_file_start(proc_path(pid, "status"));
    return text ? std::optional(parse_status(*text)) : std::nullopt;
}

std::optional<std::uint64_t> read_number(const std::string& path, std::string_view label) {
    const std::string text = '\n' + read_file_start(path).value_or("");
    const std::size_t line = text.find('\n' + std::string(label));
    std::uint64_t number = 0;
    if (line == std::string::npos) return std::nullopt;
    const auto parsed = std::from_chars(&text[line + 1 + label.size()], &text[text.size()], number);
    return parsed.ec == std::errc{} ? std::optional(number) : std::nullopt;
}

std::optional<std::uint64_t> read_pss(Pid pid) {
    return parse_kibibytes(read_file_start(proc_path(pid, "smaps_rollup")).value_or(""), "Pss:");
}

std::vector<Pid> list_threads(Pid pid) {
    std::vector<Pid> threads;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(proc_path(pid, "task"), error), end; !error && entry != end;
         entry.increment(error)) {
        threads.push_back(Pid{last_number(entry->path().native())});
    }
    return threads;
}

void for_each_descriptor(Pid thread, const std::function<bool(const std::string&, std::string_view)>& visit) {
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(proc_path(thread, "fd").c_str()), closedir);
    std::array<char, PATH_MAX> target{};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own
    for (const dirent* entry = nullptr; folder && (entry = readdir(folder.get())) != nullptr;) {
        const ssize_t length = readlinkat(dirfd(folder.get()), entry->d_name, target.data(), target.size());
        if (length > 0 && !visit(entry->d_name, {target.data(), static_cast<std::size_t>(length)})) return;
    }
}

std::optional<Duration> read_cpu_time(Pid pid) {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(raw(pid), &clock) != 0 || clock_gettime(clock, &time) != 0) return std::nullopt;
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

std::optional<std::uint64_t> parse_stat_field(std::string_view text, int wanted) {
    std::optional<std::uint64_t> found;
    int field = 2;  // field 2 is the name in parentheses, which may contain any byte
    for_each_part(text.substr(text.rfind(')') + 1), ' ', [&](std::string_view word) {
        std::uint64_t value = 0;
        if (field++ == wanted && std::from_chars(word.begin(), word.end(), value).ec == std::errc()) found = value;
    });
    return found;
}

std::optional<std::uint64_t> parse_page_faults(std::string_view text) {
    const std::optional<std::uint64_t> minor = parse_stat_field(text, 10);
    const std::optional<std::uint64_t> major = parse_stat_field(text, 12);
    return minor && major ? std::optional(*minor + *major) : std::nullopt;
}

std::optional<std::uint64_t> read_page_faults(Pid pid) {
    return parse_page_faults(read_file_start(proc_path(pid, "stat")).value_or(""));
}

Fd open_root(Pid pid) { return Fd(open(proc_path(pid, "root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)); }

}  // namespace heaptap
