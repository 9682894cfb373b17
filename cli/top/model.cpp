#include "cli/top/model.h"

#include <algorithm>
#include <unordered_map>

namespace heaptap::top {
namespace {

constexpr double kRateSeconds = 10;  // long enough to even out the budget's windows
constexpr unsigned kPidShift = 32;

std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
    hash = (hash ^ more) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 29U);
}

/// Frames are numbered anew in each snapshot, so a stack is known by what its frames say.
std::vector<std::uint64_t> frame_hashes(const Snapshot& snapshot) {
    const std::hash<std::optional<std::string>> hash_of;
    std::vector<std::uint64_t> hashes;
    hashes.reserve(snapshot.frames.size());
    for (const Frame& frame : snapshot.frames) {
        const std::uint64_t names = mix(hash_of(frame.function), hash_of(frame.module));
        hashes.push_back(mix(mix(names, frame.offset.value_or(0)), frame.line.value_or(0)));
    }
    return hashes;
}

template <typename AnySite, typename Figures>
Breakdown<AnySite> break_down(const Snapshot& snapshot, const Figures& figures, CallerIndex& index) {
    Breakdown<AnySite> result{&snapshot, figures.sites.data(), index.callers(figures)};
    for (const auto& caller : result.callers) {
        result.caller_keys.push_back(RowKey{std::hash<std::string>()(caller.name)});
    }
    const std::vector<std::uint64_t> hashes = frame_hashes(snapshot);
    std::unordered_map<std::uint64_t, std::uint64_t> seen(figures.sites.size());  // stacks can read alike
    for (const AnySite& site : figures.sites) {
        std::uint64_t hash = 1;
        for (const FrameId frame : site.stack) hash = mix(hash, hashes[raw(frame)]);
        result.site_keys.push_back(RowKey{hash + seen[hash]++});
        result.caller_positions.push_back(index.caller_position(site));
    }
    return result;
}

std::optional<double> recent_rate(const Timeline& timeline) {
    double sum = 0;
    double count = 0;
    for (auto point = timeline.points.rbegin(); point != timeline.points.rend(); ++point) {
        if (count > 1 && count * timeline.interval_seconds >= kRateSeconds) break;
        if (!point->allocated_bytes_per_second) return std::nullopt;
        sum += *point->allocated_bytes_per_second;
        count++;
    }
    return count * timeline.interval_seconds >= kRateSeconds ? std::optional(sum / count) : std::nullopt;
}

}  // namespace

RowKey process_key(const Snapshot& snapshot, const Process& process) {
    // Only a file can lack image ids, and a file keeps its order.
    const auto image =
        static_cast<std::uint32_t>(process.image_id ? raw(*process.image_id) : &process - snapshot.processes.data());
    return RowKey{static_cast<std::uint64_t>(raw(process.pid)) << kPidShift | image};
}

Pid pid_of(RowKey process) { return static_cast<Pid>(raw(process) >> kPidShift); }

const Process* find_process(const Snapshot& snapshot, RowKey key) {
    const auto found = std::ranges::find(snapshot.processes, key,
                                         [&](const Process& process) { return process_key(snapshot, process); });
    return found == snapshot.processes.end() ? nullptr : &*found;
}

std::optional<double> allocation_rate(const Process& process) {
    if (!process.heap) return std::nullopt;
    if (process.tracing && is_running(process) && process.timeline) {
        if (const auto rate = recent_rate(*process.timeline)) return rate;
    }
    if (process.heap->traced_seconds.value_or(0) <= 0) return std::nullopt;
    return static_cast<double>(process.heap->allocated_bytes) / *process.heap->traced_seconds;
}

Detail::Detail(SharedSnapshot with_sites, RowKey process_key, const std::vector<std::string>& skip_frames)
    : snapshot(std::move(with_sites)), key(process_key), process(find_process(*snapshot, key)) {
    if (process == nullptr || !has_trace(*process)) return;
    CallerIndex index(*snapshot, skip_frames);
    if (process->heap) heap = break_down<Site>(*snapshot, *process->heap, index);
    if (process->pages) pages = break_down<PageSite>(*snapshot, *process->pages, index);
}

}  // namespace heaptap::top
