// Attaches a program to places in a file, for one process. libbpf 1.1 knows neither multi links nor sessions.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"

namespace heaptap {

// Expected attach types, which a program must have been loaded with.
constexpr int kAttachUprobeMulti = 48;
constexpr int kAttachUprobeSession = 57;

enum class LinkKind : std::uint8_t {
    PerfEvent,
    PerfEventReturn,
    Anchor,  // a perf event without a program, which only keeps breakpoints in place
    Multi,
    MultiReturn,
    Session,
};

constexpr bool is_perf_event(LinkKind kind) { return kind <= LinkKind::Anchor; }

/// Links that are closed together. Never reused while heaptap runs.
enum class LinkSet : std::uint32_t {};

struct ProbeSite {
    std::uint64_t file_offset = 0;
    std::uint64_t cookie = 0;
};

struct LinkTarget {
    LinkKind kind = LinkKind::Multi;
    int program = -1;
    int file = -1;
    Pid pid{};  // for perf events, any thread that has the address space
};

struct Links {
    std::vector<Fd> descriptors;  // the probes stay until these are closed, which blocks for tens of milliseconds
    int error = 0;
};

/// Pid 0, which would mean every process, is refused.
Links link_uprobes(const LinkTarget& target, std::span<const ProbeSite> sites);

}  // namespace heaptap
