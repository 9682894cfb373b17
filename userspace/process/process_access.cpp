#include "process/process_access.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <charconv>
#include <filesystem>

#include "process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxListBytes = 256 << 20;

std::optional<std::uint64_t> leading_hex(std::string_view text) {
    std::uint64_t number = 0;
    return std::from_chars(text.begin(), text.end(), number, 16).ec == std::errc{} ? std::optional(number)
                                                                                   : std::nullopt;
}

}  // namespace

// The text is `running`, or the call's number, its arguments if it is in one, the stack pointer and the instruction.
void parse_syscall_state(std::string_view text, ThreadState& thread) {
    std::vector<std::uint64_t> words;
    for_each_part(text, ' ', [&](std::string_view word) {
        if (word.starts_with("0x")) words.push_back(leading_hex(word.substr(2)).value_or(0));
    });
    if (words.size() < 2 || words[words.size() - 2] == 0) return;
    thread.instruction_pointer = words.back();
    thread.stack_pointer = words[words.size() - 2];
    words.resize(words.size() - 2);
    thread.registers = std::move(words);
}

std::vector<std::uint64_t> parse_epoll_data(std::string_view text) {
    constexpr std::string_view kLabel = " data:";
    std::vector<std::uint64_t> words;
    for_each_part(text, '\n', [&](std::string_view line) {
        const std::size_t label = line.find(kLabel);
        if (!line.starts_with("tfd:") || label == std::string_view::npos) return;
        line.remove_prefix(std::min(line.find_first_not_of(' ', label + kLabel.size()), line.size()));
        if (const auto word = leading_hex(line)) words.push_back(*word);
    });
    return words;
}

ProcAccess::ProcAccess(Pid thread)
    : thread_(thread), memory_(open(proc_path(thread, "mem").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (memory_) page_map_.reset(open(proc_path(thread, "pagemap").c_str(), O_RDONLY | O_CLOEXEC));
    if (page_map_) return;
    error_ = errno;
    memory_.reset();
}

std::vector<Mapping> ProcAccess::mappings() { return read_mappings(thread_).value_or(std::vector<Mapping>()); }

std::vector<SizedRange> ProcAccess::sizes() {
    return parse_mapping_sizes(read_file_start(proc_path(thread_, "smaps"), kMaxListBytes).value_or(""));
}

std::vector<ThreadState> ProcAccess::threads() {
    std::vector<ThreadState> threads;
    for (const Pid id : list_threads(thread_)) {
        if (threads.size() == kMaxThreads) break;
        const std::string folder = proc_path(thread_, fmt::format("task/{}/", raw(id)));
        std::optional<std::string> name = read_file_start(folder + "comm");
        if (!name) continue;
        if (name->ends_with('\n')) name->pop_back();
        threads.push_back({.id = id, .name = std::move(*name)});
        parse_syscall_state(read_file_start(folder + "syscall").value_or(""), threads.back());
    }
    return threads;
}

std::vector<std::uint64_t> ProcAccess::kernel_words() {
    std::vector<std::uint64_t> words;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(proc_path(thread_, "fd"), error), end;
         !error && entry != end && words.size() < kMaxKernelWords; entry.increment(error)) {
        std::error_code closed;
        if (std::filesystem::read_symlink(entry->path(), closed).native() != "anon_inode:[eventpoll]") continue;
        const std::string path = proc_path(thread_, "fdinfo/" + entry->path().filename().native());
        const auto found = parse_epoll_data(read_file_start(path, kMaxListBytes).value_or(""));
        words.insert(words.end(), found.begin(), found.end());
    }
    words.resize(std::min(words.size(), kMaxKernelWords));
    return words;
}

}  // namespace heaptap
