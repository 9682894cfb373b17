#include "heap/looks/helper/remote_access.h"

namespace heaptap::looks {

Fd RemoteAccess::ask(const Need& need) {
    const std::scoped_lock lock(mutex_);
    return ask_opener(opener_, wire::encode(need)).value_or(Fd());
}

std::vector<Holding> RemoteAccess::holdings() {
    constexpr int kRestPerReading = 100;
    constexpr Duration kMaxRest = std::chrono::seconds(4);
    const std::scoped_lock lock(mutex_);
    if (const Instant start = now(); start >= holdings_due_) {
        holdings_ = fetch<std::vector<Holding>>(Need::What::Holdings);
        holdings_due_ = start + std::min(kMaxRest, kRestPerReading * (now() - start));
        holdings_read_++;
    }
    return holdings_;
}

int RemoteAccess::program_file(const Mapping& mapping, Need::What what) {
    constexpr std::size_t kMaxPathBytes = 4096;
    if (mapping.inode == 0 || mapping.path.size() > kMaxPathBytes) return -1;
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = programs_.try_emplace({mapping.inode, mapping.path});
    if (is_new && open_programs_ < kMaxOpenPrograms) {
        entry->second = ask({.what = what, .mapping = mapping});
        if (entry->second) open_programs_++;
    }
    return entry->second.get();
}

}  // namespace heaptap::looks
