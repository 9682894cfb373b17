#include "system/process/holdings.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "base/untrusted_path.h"
#include "system/process/mappings.h"
#include "system/process/page_map.h"
#include "system/process/proc_files.h"
#include "system/process/socket_memory.h"

namespace heaptap {
namespace {

using What = Holding::What;

constexpr std::size_t kMaxDescriptorsRead = 1 << 20;
constexpr std::size_t kMaxSharedSeries = 256;
constexpr std::size_t kMaxHoldingListBytes = 64 << 20;
constexpr std::uint64_t kMinUnmeasured = 16;
// An estimate for a struct file and, unless it is on disk, its inode, dentry and private state: 0.5 KiB to 3.5 KiB.
constexpr std::uint64_t kBytesPerDescriptor = 1024;
// About how long a socket or a pipe is locked while its queue is measured.
constexpr std::uint64_t kNanosecondsPerQueue = 1000;

class HoldingsReader {
  public:
    HoldingsReader(Pid thread, LockMeter& meter) : thread_(thread), meter_(meter) {
        for_each_part(text_of("mountinfo"), '\n', [&](std::string_view line) {
            std::istringstream words{std::string(line)};
            std::string folder;
            for (int field = 0; field < 5; field++) words >> folder;
            mounts_[folder == "/" ? folder : folder + '/'] = line.find(" - tmpfs ") != std::string_view::npos;
        });
    }

    std::vector<Holding> read() && {
        for_each_descriptor(thread_, [this](const std::string& number, std::string_view target) {
            add_descriptor(number, target);
            return ++descriptors_ < kMaxDescriptorsRead;
        });
        for (const Mapping& mapping : read_mappings(thread_).value_or(std::vector<Mapping>())) {
            if (mapping.shared)
                add_if_shared(mapping.path,
                              proc_path(thread_, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end)));
        }
        const SocketMemory sockets = read_socket_memory(thread_, sockets_);
        meter_.add({.other_time = kNanosecondsPerQueue * (sockets_.size() + pipes_.size())});
        std::vector<Holding> holdings{
            unread_pipes(),
            {What::Sockets, "", sockets.count, sockets.bytes, sockets.is_whole ? 0 : sockets_.size()},
            {What::Descriptors, "", descriptors_, descriptors_ * kBytesPerDescriptor},
            {What::PageTables, "", 1, parse_kibibytes(text_of("status"), "VmPTE:").value_or(0)}};
        for (auto& [series, holding] : shared_) holdings.push_back(std::move(holding));
        for (Holding& each : holdings) each.unmeasured = each.unmeasured < kMinUnmeasured ? 0 : each.unmeasured;
        return holdings;
    }

  private:
    [[nodiscard]] std::string text_of(const std::string& name) const {
        return read_file_start(proc_path(thread_, name), kMaxHoldingListBytes).value_or("");
    }

    void add_descriptor(const std::string& number, std::string_view target) {
        const auto inode = [&] { return std::stoull(std::string(target.substr(target.find('[') + 1))); };
        if (target.starts_with("pipe:[")) {
            pipes_.try_emplace(inode(), std::stoi(number));
        } else if (target.starts_with("socket:[")) {
            sockets_.insert(inode());
        } else if (target == "anon_inode:[eventpoll]") {
            std::string entries;
            meter_.hold_other([&] { entries = text_of("fdinfo/" + number); });
            for_each_part(entries, '\n', [&](std::string_view line) {
                if (line.starts_with("tfd:")) polled_.insert(std::stoi(std::string(line.substr(4))));
            });
        } else {
            add_if_shared(without_deleted_mark(target), proc_path(thread_, "fd/" + number));
        }
    }

    [[nodiscard]] bool is_in_memory(const std::string& path) const {
        if (path.starts_with("/memfd:") || path.starts_with("/SYSV") || path == "/dev/zero") return true;
        for (std::size_t end = path.rfind('/'); end != std::string::npos;
             end = end == 0 ? std::string::npos : path.rfind('/', end - 1)) {
            if (const auto mount = mounts_.find(path.substr(0, end + 1)); mount != mounts_.end()) return mount->second;
        }
        return false;
    }

    void add_if_shared(const std::string& path, const std::string& link) {
        struct statx status {};
        if (!is_in_memory(path) || !read_cached_status(AT_FDCWD, link, STATX_TYPE | STATX_INO | STATX_BLOCKS, status) ||
            !S_ISREG(status.stx_mode) || !files_.emplace(status.stx_dev_minor, status.stx_ino).second)
            return;
        const std::string name = path == "/dev/zero" ? "anonymous shared memory" : path;
        const bool has_room = shared_.size() < kMaxSharedSeries || shared_.contains(series_name(name));
        Holding& series = shared_[has_room ? series_name(name) : ""];
        if (series.count++ < 2)
            series.name = !has_room ? "further files" : series.count == 1 ? name : series_name(name);
        series.bytes += status.stx_blocks * 512;
    }

    // Use pidfd_getfd, since opening the pipe would add a reader or a writer. But while the copy exists, epoll would
    // keep reporting a pipe that the process has closed. So skip the pipes that it polls, which it is reading anyway.
    [[nodiscard]] Holding unread_pipes() const {
        Holding holding{What::Pipes};
        const Fd process(pipes_.empty() ? -1 : static_cast<int>(syscall(SYS_pidfd_open, raw(thread_), 0)));
        for (const auto& [inode, number] : pipes_) {
            if (polled_.contains(number)) continue;
            std::error_code closed;  // the descriptor may have been closed or reused since
            if (std::filesystem::read_symlink(proc_path(thread_, fmt::format("fd/{}", number)), closed) !=
                fmt::format("pipe:[{}]", inode))
                continue;
            const Fd copy(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), number, 0)));
            if (!copy && (!process || errno != EBADF)) holding.unmeasured++;
            int unread = 0;
            if (!copy || ioctl(copy.get(), FIONREAD, &unread) != 0 || unread <= 0) continue;
            holding.count++;
            holding.bytes += (unread + system_page_bytes() - 1) / system_page_bytes() * system_page_bytes();
        }
        return holding;
    }

    Pid thread_;
    LockMeter& meter_;
    std::map<std::string, bool> mounts_;  // whether each is a tmpfs, by its folder with a slash at the end
    std::uint64_t descriptors_ = 0;
    std::map<std::uint64_t, int> pipes_;  // a descriptor for each inode
    std::set<int> polled_;
    std::set<std::uint64_t> sockets_;
    std::set<std::pair<std::uint32_t, std::uint64_t>> files_;
    std::map<std::string, Holding> shared_;
};

}  // namespace

std::vector<Holding> read_holdings(Pid thread, LockMeter& meter) { return HoldingsReader(thread, meter).read(); }

std::string series_name(std::string_view path) {
    std::string name;
    bool in_number = false;
    for (const char letter : path) {
        const bool is_digit = letter >= '0' && letter <= '9';
        if (!is_digit || !in_number) name += is_digit ? 'N' : letter;
        in_number = is_digit;
    }
    return name;
}

}  // namespace heaptap
