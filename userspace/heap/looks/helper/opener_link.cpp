#include "heap/looks/helper/opener_link.h"

namespace heaptap::looks {

Fd OpenerLink::ask(const Need& need) {
    const std::scoped_lock lock(mutex_);
    return ask_opener(socket_, wire::encode(need)).value_or(Fd());
}

int OpenerLink::program_file(const Mapping& mapping, Need::What what) {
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
