#include "system/process/descriptors.h"

#include <fmt/core.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <vector>

#include "base/fd.h"

namespace heaptap {

void raise_descriptor_limit() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

bool has_spare_descriptors(std::size_t count) {
    std::vector<Fd> taken;
    while (taken.size() < count) {
        if (!taken.emplace_back(eventfd(0, EFD_CLOEXEC))) return false;
    }
    return true;
}

std::string descriptor_shortage() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return fmt::format(
        "heaptap is short of file descriptors, of which it may have {}; raise that limit with `ulimit -n {}` as root, "
        "or with LimitNOFILE",
        limit.rlim_cur, std::max<rlim_t>(4096, 4 * limit.rlim_cur));
}

}  // namespace heaptap
