// Everything that heaptap knows at one moment. Every output is a function of this, and the members carry the names of
// the JSON fields in docs/snapshot-format.md. An empty optional is a figure that could not be measured.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/ids.h"
#include "snapshot/accounts.h"
#include "snapshot/findings.h"
#include "snapshot/readings.h"

namespace heaptap {

/// Names come from traced processes and may hold any bytes, so escape them for display.
struct Frame {
    std::optional<std::string> function;
    std::optional<std::string> file;
    std::optional<std::uint32_t> line;
    std::optional<std::string> module;  // a path, `[kernel]`, or `[jit]` for code outside any file
    std::optional<std::string> build_id;
    std::optional<std::uint64_t> offset;
    std::optional<std::uint64_t> function_offset;  // where the enclosing function starts; known in stripped code too
    bool inlined = false;                          // inlined into the next frame, which has the same offset

    bool operator==(const Frame&) const = default;
};

struct Site {
    Stack stack;
    std::string stack_end;
    std::uint64_t allocations = 0;
    Bytes allocated_bytes = 0;
    std::uint64_t live_blocks = 0;
    Bytes live_bytes = 0;
    std::optional<Bytes> bytes_at_peak;
    std::optional<double> growth_bytes_per_second;

    // Blocks freed within a second, and all the others.
    std::optional<std::uint64_t> died_young;
    std::optional<std::uint64_t> survived;

    // One standard error of each estimate. Errors of different sites add in quadrature.
    std::optional<Bytes> allocated_bytes_error;
    std::optional<Bytes> live_bytes_error;
    std::optional<Bytes> unknown_fate_bytes;  // when windowed: neither shown to be alive nor to be freed
    std::optional<std::string> thread;        // the name of the first thread with this stack

    bool operator==(const Site&) const = default;
};

struct Caveats {
    bool sampled = false;
    bool windowed = false;
    bool incomplete = false;

    [[nodiscard]] bool any() const { return sampled || windowed || incomplete; }
    bool operator==(const Caveats&) const = default;
};

/// Memory that the heap figures may miss. Each one makes them `incomplete`.
struct BlindSpot {
    std::string cause;           // one of the names in docs/snapshot-format.md
    std::optional<Bytes> bytes;  // the gap between the figures and the kernel's count
    std::string explanation;     // a sentence on what was seen and its likely cause
    std::string next_step;       // a sentence

    bool operator==(const BlindSpot&) const = default;
};

struct Heap {
    std::string allocator;
    Caveats caveats;
    std::uint64_t lost_events = 0;
    WallTime traced_since;
    std::optional<TraceId> trace_id;  // changes when an image is traced again from zero
    std::optional<double> traced_seconds;
    bool from_start = false;
    std::optional<Bytes> sample_bytes;     // the current sampling interval; empty when exact
    std::optional<double> coverage_ratio;  // share of the traced time with probes in place
    std::optional<double> overhead_ratio;  // time added by probes, as a share of one CPU or of the process's CPU time
    std::optional<double> budget_ratio;    // the limit on overhead_ratio; empty when there is none
    std::optional<std::uint64_t> probe_hits;
    std::optional<Bytes> recent_peak_bytes;  // the most that `live_bytes` was in the last five minutes of the trace
    std::optional<Bytes> rounding_bytes;     // what the allocator's size classes and headers add to `live_bytes`
    std::vector<BlindSpot> blind_spots;

    // Sums over `sites`.
    std::uint64_t allocations = 0;
    Bytes allocated_bytes = 0;
    std::uint64_t live_blocks = 0;
    Bytes live_bytes = 0;
    std::optional<Bytes> peak_bytes;
    std::optional<double> growth_bytes_per_second;
    std::optional<std::uint64_t> died_young;
    std::optional<std::uint64_t> survived;
    std::optional<Bytes> unknown_fate_bytes;

    std::vector<Site> sites;

    bool operator==(const Heap&) const = default;
};

struct PageSite {
    Stack stack;
    std::string stack_end;
    Bytes faulted_bytes = 0;              // always an estimate
    std::optional<Bytes> resident_bytes;  // an estimate; set for all of a process's sites or for none
    std::optional<std::string> thread;
    std::optional<std::string> use;   // only for kernel pages
    std::optional<std::string> file;  // the file that the first page was read or written for

    bool operator==(const PageSite&) const = default;
};

struct Pages {
    std::uint64_t lost_events = 0;
    std::vector<PageSite> sites;
    std::optional<bool> of_kernel;  // set if the kernel allocated these pages for the process

    bool operator==(const Pages&) const = default;
};

struct RssParts {
    Bytes anonymous_bytes = 0;
    Bytes file_bytes = 0;
    Bytes shared_bytes = 0;

    [[nodiscard]] Bytes total() const { return anonymous_bytes + file_bytes + shared_bytes; }
    bool operator==(const RssParts&) const = default;
};

/// How RSS has moved since heaptap first saw the image. The five parts add up to `total_bytes`.
struct RssChange {
    std::int64_t total_bytes = 0;
    std::optional<std::int64_t> live_heap_bytes;  // traced live blocks
    std::int64_t other_anonymous_bytes = 0;       // mmap, stacks, and what the allocator holds after frees
    std::int64_t file_bytes = 0;
    std::int64_t shared_bytes = 0;
    std::int64_t unexplained_bytes = 0;  // negative: live blocks that added no RSS (untouched, swapped or reused pages)

    bool operator==(const RssChange&) const = default;
};

/// One interval of a timeline. Each gauge is the highest value within it.
struct TimelinePoint {
    std::optional<Bytes> live_bytes;
    std::optional<Bytes> rss_bytes;
    std::optional<double> allocated_bytes_per_second;
    std::optional<Bytes> jit_code_bytes;
    std::optional<Bytes> loaded_image_bytes;

    bool operator==(const TimelinePoint&) const = default;
};

struct Timeline {
    WallTime start;
    double interval_seconds = 0;
    std::vector<TimelinePoint> points;

    bool operator==(const Timeline&) const = default;
};

constexpr std::size_t kMaxDescendantsListed = 64;  // of one process

/// A running descendant of a selected process that is not selected itself, because it started before heaptap.
struct Descendant {
    Pid pid{};
    std::string comm;
    std::optional<std::vector<std::string>> cmdline;
    std::optional<Bytes> rss_bytes;
    std::optional<std::int64_t> rss_change_bytes;  // since heaptap first saw it
    std::optional<double> rss_growth_bytes_per_second;

    bool operator==(const Descendant&) const = default;
};

enum class ProcessState { Running, Exited, Execed };

/// One program image.
struct Process {
    Pid pid{};
    std::optional<ImageId> image_id;  // tells images apart across the snapshots of one heaptap
    std::optional<Pid> parent_pid;
    std::string comm;
    std::optional<std::vector<std::string>> cmdline;
    std::string unit;       // systemd unit, or empty
    std::string container;  // container name or short id, or empty
    ProcessState state = ProcessState::Running;
    bool forked = false;  // a copy of its parent that has not called exec
    WallTime started;
    std::optional<WallTime> ended;
    std::optional<int> exit_code;
    std::optional<int> exit_signal;
    bool oom_killed = false;

    std::optional<Bytes> rss_bytes;
    std::optional<Bytes> pss_bytes;  // RSS with each shared page divided among its users
    std::optional<Bytes> max_rss_bytes;
    std::optional<Bytes> getrusage_max_rss_bytes;  // what the kernel claims, earlier images included
    std::optional<RssParts> rss_parts;
    std::optional<double> rss_growth_bytes_per_second;
    std::optional<RssChange> rss_change;

    bool tracing = false;                        // whether heap or page tracing is under way
    std::optional<std::string> untraced_reason;  // why `heap` is empty
    std::vector<std::string> notes;              // whatever else the reader must know, a sentence each
    std::optional<Heap> heap;
    std::optional<Pages> pages;
    std::optional<Pages> kernel;
    std::optional<Timeline> timeline;
    std::vector<Descendant> untraced_descendants;

    std::optional<GrowthVerdict> verdict;       // empty when nothing was watched over time
    std::optional<std::string> verdict_reason;  // what it rests on, or what would decide it
    std::optional<Grounds> grounds;             // the data behind `verdict_reason`
    std::optional<double> watched_seconds;      // from the first look to the last
    std::optional<WallTime> examined;           // the time of the last look
    std::vector<Finding> findings;              // growing ones first, by growth; the rest by bytes
    std::optional<Census> census;
    std::vector<MemoryPart> resident_by_kind;   // adds up to RSS as the census saw it
    std::optional<MemoryLimit> memory_limit;    // of a running process that has a verdict, if one was found
    std::optional<MemoryLimit> machine_memory;  // likewise; it has no cgroup
    std::optional<double> growth_low;           // 95% confidence interval of all findings' summed growth
    std::optional<double> growth_high;
    std::optional<double> hidden_growth_bytes_per_second;  // if steady: the fastest leak that could have gone unseen
    std::optional<bool> slowing;                           // whether its rate was higher earlier in the watch
    std::optional<bool> provisional;                       // whether a longer watch may well change the verdict
    std::optional<bool> heaptap_lacked_memory;
    std::optional<Cost> cost;
    std::optional<Readings> readings;  // only in a recording, which has no verdict and no findings yet

    bool operator==(const Process&) const = default;
};

struct LostEvents {
    std::string reason;
    std::uint64_t count = 0;

    bool operator==(const LostEvents&) const = default;
};

struct Snapshot {
    WallTime time;
    std::vector<Frame> frames;
    std::vector<Process> processes;
    std::vector<LostEvents> lost_events;   // since heaptap started, over all processes; never falls
    std::uint64_t dropped_processes = 0;   // ended images dropped to bound the history
    std::optional<GrowthVerdict> verdict;  // only from `explain`: of all the processes together
    std::vector<Account> accounts;         // of the selected cgroups; or of the host, and then of its services

    [[nodiscard]] const Frame& frame(FrameId id) const { return frames[raw(id)]; }
    bool operator==(const Snapshot&) const = default;
};

/// Visits every stack in `process`, and so every frame id.
void for_each_stack(Process& process, const std::function<void(Stack&)>& visit);

/// Replaces each process's `pages` with its `kernel` pages, for views that show only one set.
void show_kernel_as_pages(Snapshot& snapshot);

/// Sets the totals of `heap` to the sums over its sites. An optional total is empty if any site's figure is.
void sum_sites(Heap& heap);

}  // namespace heaptap
