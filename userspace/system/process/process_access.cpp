#include "system/process/process_access.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <charconv>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxListBytes = 256 << 20;

std::optional<std::uint64_t> leading_hex(std::string_view text) {
    std::uint64_t number = 0;
    return std::from_chars(text.begin(), text.end(), number, 16).ec == std::errc{} ? std::optional(number)
                                                                                   : std::nullopt;
}

}  // namespace

// The text is `running`, or the call's number, its arguments if in a call, the stack pointer and the program counter.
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

// See io_uring/fdinfo.c. Each submitted request gives one completion, except multishot ones, which wait in the poll
// list. Before Linux 5.16 there are no counters.
void parse_ring(std::string_view text, KernelRoots& roots) {
    std::optional<std::uint32_t> submitted;
    std::optional<std::uint32_t> reaped;
    bool lists_requests = false;
    for_each_part(text, '\n', [&](std::string_view line) {
        const auto counter = [&] {
            const std::string_view digits = line.substr(line.find_last_of(":\t ") + 1);
            std::uint32_t value = 0;
            const bool is_number = std::from_chars(digits.begin(), digits.end(), value).ec == std::errc{};
            return is_number ? std::optional(value) : std::nullopt;
        };
        if (line.starts_with("SqTail:")) submitted = counter();
        if (line.starts_with("CqHead:")) reaped = counter();
        lists_requests |= line.starts_with("  op=") || line.find("user_data") != std::string_view::npos;
        if (const std::size_t buffer = line.find(": 0x"); line.starts_with(' ') && buffer != std::string_view::npos) {
            roots.words.push_back(leading_hex(line.substr(buffer + 4)).value_or(0));
        }
    });
    roots.rings++;
    if (lists_requests || !submitted || !reaped || static_cast<std::int32_t>(*submitted - *reaped) > 0) {
        roots.busy_rings++;
    }
}

PageState ProcessAccess::copy_present(std::uint64_t address, std::span<std::byte> into) {
    for (std::size_t done = 0; done < into.size(); done += kMaxBytesUnderLock) {
        const auto piece = into.subspan(done, std::min(kMaxBytesUnderLock, into.size() - done));
        ssize_t count = 0;
        meter_.hold_briefly(
            [&] { count = pread(memory(), piece.data(), piece.size(), static_cast<off_t>(address + done)); });
        if (count == std::ssize(piece)) continue;
        std::ranges::fill(into.subspan(done + std::max<ssize_t>(count, 0)), std::byte{0});
        return count == 0 ? PageState::Gone : PageState::Absent;
    }
    return PageState::Present;
}

void ProcessAccess::copy_pages(std::uint64_t address, std::span<std::byte> into, std::uint64_t /*limit*/,
                               const RunVisitor& missed) {
    PageMap(page_map(), meter_).for_each_run({address, address + into.size()}, [&](AddressRange run, PageState state) {
        const auto part = into.subspan(run.start - address, size_of(run));
        if (state == PageState::Exclusive && copy_exclusive(run.start, part)) return;
        if (state > PageState::Present) return missed(run, state);
        state = copy_present(run.start, part);
        if (state == PageState::Present) return;
        const std::uint64_t middle = (run.start + run.end) / 2 / system_page_bytes() * system_page_bytes();
        const std::uint64_t cut = middle > run.start ? middle : middle + system_page_bytes();
        if (state == PageState::Gone || cut >= run.end) return missed(run, state);
        // Some page was unmapped meanwhile. The others still hold their pointers, so look each half up again.
        ProcessAccess::copy_pages(run.start, part.first(cut - run.start), 0, missed);
        ProcessAccess::copy_pages(cut, part.subspan(cut - run.start), 0, missed);
    });
}

// /proc/PID/mem takes the lock for each page, and copies under it. process_vm_readv only pins the pages under the lock,
// so it is twice as fast and ten times as gentle. But pinning a page ends its copy-on-write sharing.
bool ProcAccess::copy_exclusive(std::uint64_t address, std::span<std::byte> into) {
    bool is_whole = true;
    for (std::size_t done = 0; done < into.size() && is_whole; done += kMaxBytesUnderLock) {
        const iovec here{&into[done], std::min(kMaxBytesUnderLock, into.size() - done)};
        const iovec there{reinterpret_cast<void*>(address + done), here.iov_len};  // NOLINT(performance-no-int-to-ptr)
        meter().hold_briefly(
            [&] { is_whole = std::cmp_equal(process_vm_readv(raw(process_), &here, 1, &there, 1, 0), here.iov_len); });
    }
    return is_whole;
}

ProcAccess::ProcAccess(Pid process, Pid thread)
    : process_(process), thread_(thread), memory_(open(proc_path(thread, "mem").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (memory_) page_map_.reset(open(proc_path(thread, "pagemap").c_str(), O_RDONLY | O_CLOEXEC));
    if (page_map_) return;
    error_ = errno;
    memory_.reset();
}

std::vector<Mapping> ProcAccess::mappings() { return read_mappings(thread_).value_or(std::vector<Mapping>()); }

std::vector<SizedRange> ProcAccess::sizes() {
    const Instant start = now();
    const std::optional<std::string> text = read_file_start(proc_path(thread_, "smaps"), kMaxListBytes);
    const auto time = static_cast<double>((now() - start).count());
    std::vector<SizedRange> ranges = parse_mapping_sizes(text ? *text : std::string_view());
    // The lock is given up between mappings, so only the largest makes a long hold.
    constexpr std::uint64_t kBytesAsSlowAsMapping = 256 << 10;
    std::uint64_t largest = 0;
    std::uint64_t all = 1;
    for (const SizedRange& range : ranges) {
        largest = std::max(largest, range.sizes.resident_bytes);
        all += range.sizes.resident_bytes + kBytesAsSlowAsMapping;
    }
    meter().add(
        {.long_time = static_cast<std::uint64_t>(time * static_cast<double>(largest) / static_cast<double>(all))});
    return ranges;
}

std::vector<ThreadState> ProcAccess::threads() {
    std::vector<ThreadState> threads;
    const Fd tasks(open(proc_path(thread_, "task").c_str(), O_PATH | O_CLOEXEC));
    for (const Pid id : list_threads(thread_)) {
        if (threads.size() == kMaxThreads) break;
        const auto read = [&](std::string_view file) {
            return read_file_start(fmt::format("{}/{}", raw(id), file), kSmallFileBytes, tasks.get());
        };
        std::optional<std::string> name = read("comm");
        if (!name) continue;
        if (name->ends_with('\n')) name->pop_back();
        threads.push_back({.id = id, .name = std::move(*name)});
        parse_syscall_state(read("syscall").value_or(""), threads.back());
        std::size_t length = 0;
        syscall(SYS_get_robust_list, raw(id), &threads.back().robust_list, &length);
    }
    return threads;
}

KernelRoots ProcAccess::kernel_roots() {
    KernelRoots roots;
    std::vector<std::uint64_t>& words = roots.words;
    for_each_descriptor(thread_, [&](const std::string& number, std::string_view file) {
        const auto info = [&] {
            const std::string path = proc_path(thread_, "fdinfo/" + number);
            std::optional<std::string> text;
            meter().hold_other([&] { text = read_file_start(path, kMaxListBytes); });
            return text.value_or("");
        };
        if (file == kRingFile) parse_ring(info(), roots);
        if (file == "anon_inode:[eventpoll]") std::ranges::copy(parse_epoll_data(info()), std::back_inserter(words));
        return words.size() < kMaxKernelWords;
    });
    words.resize(std::min(words.size(), kMaxKernelWords));
    return roots;
}

std::optional<std::uint64_t> ProcAccess::cpu_nanoseconds() {
    const std::optional<Duration> time = read_cpu_time(thread_);
    return time ? std::optional(time->count()) : std::nullopt;
}

}  // namespace heaptap
