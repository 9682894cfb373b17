#include "trace/kernel/uprobe_link.h"

#include <fmt/core.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include <fstream>

#include "trace/kernel/perf_event.h"

namespace heaptap {
namespace {

/// The part of `union bpf_attr` for a multi link, which Debian 12's headers predate.
struct MultiLinkAttributes {
    std::uint32_t program;
    std::uint32_t target;
    std::uint32_t attach_type;
    std::uint32_t link_flags;
    const char* path;
    const std::uint64_t* offsets;
    const std::uint64_t* counter_offsets;
    const std::uint64_t* cookies;
    std::uint32_t count;
    std::uint32_t on_return;
    std::int32_t pid;
    std::uint32_t padding;
};

Fd link_multi(const LinkTarget& target, const std::string& path, std::span<const ProbeSite> sites) {
    std::vector<std::uint64_t> offsets;
    std::vector<std::uint64_t> cookies;
    for (const ProbeSite& site : sites) {
        offsets.push_back(site.file_offset);
        cookies.push_back(site.cookie);
    }
    MultiLinkAttributes attributes{
        .program = static_cast<std::uint32_t>(target.program),
        .attach_type =
            static_cast<std::uint32_t>(target.kind == LinkKind::Session ? kAttachUprobeSession : kAttachUprobeMulti),
        .path = path.c_str(),
        .offsets = offsets.data(),
        .cookies = cookies.data(),
        .count = static_cast<std::uint32_t>(sites.size()),
        .on_return = target.kind == LinkKind::MultiReturn ? 1U : 0U,
        .pid = raw(target.pid),
    };
    return Fd(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof attributes)));
}

Fd link_single(const LinkTarget& target, const std::string& path, const ProbeSite& site) {
    perf_event_attr attributes{.type = PERF_TYPE_MAX, .config = target.kind == LinkKind::PerfEventReturn ? 1U : 0U};
    if (!(std::ifstream("/sys/bus/event_source/devices/uprobe/type") >> attributes.type)) {
        errno = EOPNOTSUPP;
        return {};
    }
    attributes.uprobe_path = reinterpret_cast<std::uintptr_t>(path.c_str());
    attributes.probe_offset = site.file_offset;
    if (target.kind == LinkKind::Anchor) return open_perf_event(attributes, target.pid);
    return link_perf_event(attributes, target.pid, target.program, site.cookie);
}

}  // namespace

Links link_uprobes(const LinkTarget& target, std::span<const ProbeSite> sites) {
    Links links;
    if (target.pid == Pid{0}) return {.error = ESRCH};
    const std::string path = fmt::format("/proc/self/fd/{}", target.file);
    const auto keep = [&](Fd link) {
        if (link) {
            links.descriptors.push_back(std::move(link));
        } else {
            links.error = errno;
        }
    };
    if (is_perf_event(target.kind)) {
        for (const ProbeSite& site : sites) {
            if (links.error == 0) keep(link_single(target, path, site));
        }
    } else {
        keep(link_multi(target, path, sites));
    }
    return links;
}

}  // namespace heaptap
