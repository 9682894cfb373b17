// Memory charged to a cgroup or the host. As in snapshot.h, members carry the names of the JSON fields.
#pragma once

#include "snapshot/findings.h"

namespace heaptap {

/// Values for AccountPart::use, PageSite::use and Finding::place.
namespace uses {
constexpr const char* kProcesses = "processes";
constexpr const char* kShared = "shared memory";
constexpr const char* kPageCache = "page cache";
constexpr const char* kPipes = "pipes";
constexpr const char* kSockets = "sockets";
constexpr const char* kDescriptors = "descriptors";
constexpr const char* kReclaimableSlabs = "reclaimable slabs";
constexpr const char* kSlabs = "slabs";
constexpr const char* kPageTables = "page tables";
constexpr const char* kKernelStacks = "kernel stacks";
constexpr const char* kHugePages = "reserved huge pages";
constexpr const char* kCopies = "copy-on-write";
constexpr const char* kOther = "other kernel memory";
}  // namespace uses

struct AccountPart {
    MemoryKind kind = MemoryKind::Kernel;
    std::string use;
    Bytes bytes = 0;
    bool reclaimable = false;  // the kernel takes it back when memory is short
    std::optional<double> growth_bytes_per_second;
    Series history;  // only in a recording

    bool operator==(const AccountPart&) const = default;
};

struct Account {
    std::optional<std::string> cgroup;  // empty for the host
    Bytes charged_bytes = 0;
    std::optional<Bytes> limit_bytes;
    std::optional<std::uint64_t> oom_kills;
    std::vector<AccountPart> parts;       // they add up to `charged_bytes`
    std::vector<BlockGroup> slab_caches;  // the host's largest

    bool operator==(const Account&) const = default;
};

}  // namespace heaptap
