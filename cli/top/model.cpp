#include "cli/top/model.h"

#include <algorithm>
#include <bit>

#include "callers/frame_names.h"

namespace heaptap::top {
namespace {

constexpr double kRateSeconds = 10;  // long enough to even out the budget's windows
constexpr unsigned kPidShift = 32;

std::uint64_t mix(std::uint64_t hash, std::uint64_t more) {
    hash = (hash ^ more) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 29U);
}

/// Frame ids change between snapshots, so stacks are identified by hashing their frames' contents.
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

/// The base name of the frame's file, or else of its module. Folders are not shown, so a match in one would confuse.
std::string_view searchable_place(const Frame& frame) {
    return base_name(text_of(frame.file ? frame.file : frame.module));
}

/// The one that grows fastest, or else the largest.
const Site& main_site(const Process& process, const Caller& caller) {
    if (is_running(process) && caller.sum.growth_bytes_per_second > 0.0) return largest_site(caller, Metric::Growth);
    const Metric metric = main_metric(process);
    return largest_site(caller, metric_value(caller.sum, metric) > 0.0 ? metric : Metric::Allocated);
}

const PageSite& main_site(const Process&, const PageCaller& caller) { return largest_site(caller); }

/// Different stacks can hash alike. Adds to each duplicate key the number of its earlier occurrences.
void tell_apart(std::vector<RowKey>& keys) {
    struct Seen {
        RowKey key{};
        std::uint64_t times = 0;
    };
    std::vector<Seen> table(std::bit_ceil(keys.size() * 2));
    for (RowKey& key : keys) {
        std::size_t place = raw(key) & (table.size() - 1);
        while (table[place].times > 0 && table[place].key != key) place = (place + 1) & (table.size() - 1);
        table[place].key = key;
        key = RowKey{raw(key) + table[place].times++};
    }
}

template <typename AnySite, typename Figures>
Breakdown<AnySite> break_down(const Snapshot& snapshot, const Process& process, const Figures& figures,
                              CallerIndex& index) {
    Breakdown<AnySite> result{&snapshot, figures.sites.data(), index.callers(figures)};
    const std::vector<std::uint64_t> hashes = frame_hashes(snapshot);
    for (const AnySite& site : figures.sites) {
        std::uint64_t hash = 1;
        for (const FrameId frame : site.stack) hash = mix(hash, hashes[raw(frame)]);
        result.site_keys.push_back(RowKey{hash});
        result.caller_positions.push_back(index.caller_position(site));
    }
    tell_apart(result.site_keys);
    for (const auto& caller : result.callers) {
        result.caller_keys.push_back(RowKey{std::hash<std::string>()(caller.name)});
        result.main_sites.push_back(&main_site(process, caller));
        const StackView stack = result.stack(*result.main_sites.back());
        result.caller_texts.add({caller.name, stack.size() > 0 ? searchable_place(stack[stack.caller]) : ""});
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
    // Only a saved file can lack image ids, and its order never changes, so the index serves instead.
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

Metric main_metric(const Process& process) { return freed_nearly_all(process) ? Metric::Peak : Metric::Live; }

Detail::Detail(SharedSnapshot with_sites, RowKey process_key, const std::vector<std::string>& skip_frames)
    : snapshot(std::move(with_sites)), key(process_key), process(find_process(*snapshot, key)) {
    if (process == nullptr || !has_trace(*process)) return;
    for (const Frame& frame : snapshot->frames) frame_texts.add({text_of(frame.function), searchable_place(frame)});
    CallerIndex index(*snapshot, skip_frames);
    if (process->heap) heap = break_down<Site>(*snapshot, *process, *process->heap, index);
    if (process->pages) pages = break_down<PageSite>(*snapshot, *process, *process->pages, index);
}

}  // namespace heaptap::top
