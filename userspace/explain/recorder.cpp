#include "explain/recorder.h"

#include "explain/judge.h"
#include "growth/series.h"
#include "heap/census/inventory.h"

namespace heaptap {
namespace {

constexpr int kMaxLooksAbsent = 8;
constexpr std::size_t kMaxSampleGroupsOfPart = 256;
constexpr Bytes kMinBytesForSamples = 32 << 10;
constexpr Duration kMaxAgeOfHolders = std::chrono::minutes(5);
constexpr census::Key kCopiesKey{1};

double as_level(Bytes bytes) { return static_cast<double>(bytes); }

Measure measure_of(const census::Finding& found, const Readings& facts) {
    if (found.is_blocks() && found.root && found.root->place == census::Root::Place::Collector) return Measure::Garbage;
    if (found.is_blocks()) return found.kind == MemoryKind::Unreachable ? Measure::Lost : Measure::Blocks;
    if (found.follows_collector) return Measure::Collected;
    if (found.charge.is_free_memory) return Measure::Allocator;
    // Count unreadable heap as blocks: they move into and out of it, as when a page is swapped.
    if (found.key == census::kUnreadableKey) return Measure::Blocks;
    if (found.kind == MemoryKind::ThreadStacks) return Measure::Stacks;
    if (found.kind == MemoryKind::Runtime) return Measure::Runtime;
    if (found.kind == MemoryKind::Shared) return Measure::Shared;
    if (found.kind != MemoryKind::Kernel) return Measure::Mappings;
    if (found.place == uses::kPipes) return Measure::Pipes;
    if (found.place == uses::kSockets) return Measure::Sockets;
    if (found.place == uses::kDescriptors) return Measure::Descriptors;
    // A sparse garbage-collected heap grows its page tables along with itself.
    return facts.collector ? Measure::Collected : Measure::PageTables;
}

/// These measures come from the process's file descriptors, which not every look reads.
bool is_holding(Measure measure) { return measure >= Measure::Shared && measure <= Measure::PageTables; }

double charge_of(const census::Finding& found, const census::Result& result) {
    const double charged = as_level(found.charge.bytes);
    // Resident memory needs 1/512 of its size in page tables, so count only what exceeds twice that.
    const bool is_page_tables = found.kind == MemoryKind::Kernel && found.place == uses::kPageTables;
    return is_page_tables ? std::max(0.0, charged - as_level(result.resident.total()) / 256) : charged;
}

void replace_finding(Finding& finding, Finding newer) {
    newer.history = std::move(finding.history);
    finding = std::move(newer);
}

}  // namespace

void Recorder::begin_look(Table& table) {
    std::erase_if(table, [](const auto& item) { return item.second.looks_absent == kMaxLooksAbsent; });
    for (auto& [key, tracked] : table) tracked.looks_absent++;
}

void Recorder::note_first_look(const SampledLook& sampled) {
    const looks::Identity& subject = sampled.look.subject;
    start_ = sampled.time;
    const WallTime started{std::chrono::milliseconds(subject.started_ms)};
    facts_.age_seconds = std::max(0.0, seconds(to_wall_time(sampled.time) - started));
    if (subject.rss && subject.max_rss_bytes) {
        const Bytes present = subject.rss->total() + subject.swapped_bytes.value_or(0);
        facts_.below_peak_bytes = *subject.max_rss_bytes - std::min(*subject.max_rss_bytes, present);
    }
}

void Recorder::add_totals(const census::Result& result, double time, bool has_holdings) {
    std::map<Measure, double> levels;
    for (std::uint8_t measure = 0; measure <= raw(Measure::PageTables); measure++) levels[Measure{measure}] = 0;
    for (const census::Heap& heap : result.heaps)
        levels[Measure::Blocks] += as_level(heap.used.bytes) - as_level(heap.untouched_bytes);
    for (const census::Finding& found : result.findings) {
        if (!found.is_blocks()) levels[measure_of(found, facts_)] += charge_of(found, result);
    }
    for (std::uint8_t measure = 0; measure <= raw(Measure::Runtime); measure++)
        levels[Measure::Private] += levels[Measure{measure}];
    levels[Measure::HugePages] = as_level(result.pages.huge_bytes);
    for (const auto& [measure, level] : levels) {
        if (has_holdings || !is_holding(measure)) append(totals_[measure], {time, level}, kMaxReadingsOfTotal);
    }
}

void Recorder::note_regions(Tracked& tracked, const census::Finding& found) {
    constexpr Bytes kMinGain = 256 << 10;
    std::map<std::uint64_t, RegionPast> regions;
    Bytes room = 0;
    Bytes size = 0;
    for (const census::LargeMapping& region : found.charge.regions) {
        RegionPast& past = regions[region.address] =
            tracked.regions.try_emplace(region.address, RegionPast{region.touched_bytes}).first->second;
        past.least_bytes = std::min(past.least_bytes, region.touched_bytes);
        past.has_gained |= region.touched_bytes >= past.least_bytes + kMinGain;
        if (!past.has_gained) continue;
        room += region.bytes - std::min(region.bytes, region.touched_bytes);
        size += region.bytes;
    }
    tracked.regions = std::move(regions);
    tracked.part.room_bytes = size != 0 ? std::optional(room) : std::nullopt;
    tracked.part.region_bytes = size != 0 ? std::optional(size) : std::nullopt;
}

Recorder::Tracked* Recorder::track(Table& table, const census::Finding& found, const Finding& described) {
    const auto [entry, is_new] = table.try_emplace(found.key);
    Tracked& tracked = entry->second;
    if (std::exchange(tracked.looks_absent, 0) == 0 && !is_new) return nullptr;  // the helper has given a key twice
    tracked.part.measure = measure_of(found, facts_);
    replace_finding(tracked.part.finding, described);
    return &tracked;
}

void Recorder::add_holders(const census::Result& result, const Process& described, double time) {
    begin_look(by_holder_);
    std::map<Measure, double> levels;
    for (std::size_t index = 0; index < result.findings.size(); index++) {
        const census::Finding& found = result.findings[index];
        Tracked* tracked = found.is_blocks() ? track(by_holder_, found, described.findings[index]) : nullptr;
        if (tracked == nullptr) continue;
        append(tracked->part.finding.history, {time, as_level(found.charge.bytes)}, kMaxReadingsOfPart);
        levels[tracked->part.measure] += as_level(found.charge.bytes);
    }
    if (result.unreachable) append(totals_[Measure::Lost], {time, levels[Measure::Lost]}, kMaxReadingsOfTotal);
    if (!levels.contains(Measure::Garbage) && !totals_.contains(Measure::Garbage)) return;
    const double live = levels[Measure::Blocks] + levels[Measure::Lost] + as_level(result.unsettled.bytes);
    append(totals_[Measure::Garbage], {time, levels[Measure::Garbage]}, kMaxReadingsOfTotal);
    append(totals_[Measure::Live], {time, live}, kMaxReadingsOfTotal);
}

void Recorder::add_outside_blocks(const census::Result& result, const Process& described, double time,
                                  bool has_holdings) {
    constexpr Bytes kMinBytesOfPool = 1 << 20;
    begin_look(outside_blocks_);
    for (std::size_t index = 0; index < result.findings.size(); index++) {
        const census::Finding& found = result.findings[index];
        Tracked* tracked = found.is_blocks() ? nullptr : track(outside_blocks_, found, described.findings[index]);
        if (tracked == nullptr || (is_holding(tracked->part.measure) && !has_holdings)) continue;
        Part& part = tracked->part;
        const census::Charge& charge = found.charge;
        append(part.finding.history, {time, charge_of(found, result)}, kMaxReadingsOfPart);
        part.room_bytes = part.region_bytes = std::nullopt;
        if (charge.mapped_bytes < kMinBytesOfPool && part.mapped.empty()) continue;
        append(part.mapped, {time, as_level(charge.mapped_bytes)}, kMaxReadingsOfPart);
        if (part.measure != Measure::Shared) {
            note_regions(*tracked, found);
            continue;
        }
        append(part.touched, {time, as_level(charge.touched_bytes)}, kMaxReadingsOfPart);
        if (charge.mapped_bytes < found.bytes) continue;
        part.room_bytes = charge.mapped_bytes - found.bytes;
        part.region_bytes = charge.mapped_bytes;
    }
}

void Recorder::add_size_classes(const census::Result& result, double time) {
    begin_look(by_size_);
    for (const auto& [size, total] : size_classes_of(result)) {
        Tracked& tracked = by_size_[census::Key{size}];
        tracked.looks_absent = 0;
        tracked.part.size_class = size;
        const auto [blocks, bytes] = total.amount;
        replace_finding(tracked.part.finding,
                        {.kind = 2 * total.runtime_bytes > bytes ? MemoryKind::Runtime : MemoryKind::Held,
                         .bytes = bytes,
                         .blocks = blocks,
                         .facts = {{.form = FindingFacts::Form::SizeClass, .has_size_range = size > 1024}}});
        append(tracked.part.finding.history, {time, as_level(bytes) - as_level(total.untouched_bytes)},
               kMaxReadingsOfPart);
    }
}

// A shared page becomes private when this process writes to it, which takes a fault, or when all others do. The second
// takes no fault here and is their growth, so the copies are capped by the fault count.
void Recorder::add_copies(const looks::Look& look, double time) {
    const Inheritance before = inheritance_.value_or(Inheritance());
    Inheritance& present =
        inheritance_.emplace(Inheritance{look.result.pages.inherited_bytes, look.subject.page_faults.value_or(0)});
    const Bytes unshared = before.shared_bytes - std::min(before.shared_bytes, present.shared_bytes);
    const Bytes faulted =
        (present.page_faults - std::min(before.page_faults, present.page_faults)) * system_page_bytes();
    // If nothing is shared, the other processes have exited and their copies are gone.
    if (present.shared_bytes != 0) present.copied_bytes = before.copied_bytes + std::min(unshared, faulted);
    append(totals_[Measure::Copies], {time, as_level(present.copied_bytes)}, kMaxReadingsOfTotal);
    if (present.copied_bytes < kMinBytesForSamples) return;
    Tracked& tracked = outside_blocks_[kCopiesKey];
    tracked.looks_absent = 0;
    tracked.part = {.measure = Measure::Copies,
                    .finding = {.kind = MemoryKind::Mapping,
                                .bytes = present.copied_bytes,
                                .place = uses::kCopies,
                                .history = std::move(tracked.part.finding.history),
                                .facts = {{.form = FindingFacts::Form::Copies}}},
                    .room_bytes = present.shared_bytes};
    append(tracked.part.finding.history, {time, as_level(present.copied_bytes)}, kMaxReadingsOfPart);
}

void Recorder::add_samples(const SampledLook& sampled) {
    const census::Result& result = sampled.look.result;
    std::map<Tracked*, Samples> found;
    for (std::size_t index = 0; index < sampled.witnesses.size(); index++) {
        if (!sampled.confirms(index)) continue;
        const Witness& witness = sampled.witnesses[index];
        const census::Location& place = result.witnesses[index];
        const auto size_class = place.group ? std::optional(size_class_of(place.block_bytes)) : std::nullopt;
        const auto add_to = [&](Table& table, census::Key key) {
            const auto tracked = table.find(key);
            if (tracked == table.end()) return;
            SampleGroup& group = found[&tracked->second][{witness.site, witness.origin, size_class}];
            group.count++;
            group.bytes += witness.weight;
            if (has_lasted(witness, *start_, sampled.time)) group.lasting_bytes += witness.weight;
        };
        if (witness.origin == SampleOrigin::Fault) add_to(outside_blocks_, kCopiesKey);
        // A fault does not identify a small block's allocator: the page may have been reused many times since.
        if (witness.origin == SampleOrigin::Fault && size_class && size_class != kLargeSizeClass) continue;
        if (size_class) add_to(by_size_, census::Key{*size_class});
        if (place.finding) add_to(size_class ? by_holder_ : outside_blocks_, *place.finding);
    }
    // A part without new samples keeps its old ones, since a table that moves as it grows loses its sampled addresses.
    for (auto& [tracked, samples] : found) tracked->samples = std::move(samples);
}

void Recorder::add(const SampledLook& sampled) {
    const census::Result& result = sampled.look.result;
    if (!start_) note_first_look(sampled);
    const double time = seconds(sampled.time - *start_);
    facts_.failure.reset();
    facts_.collector = result.collected_heap;
    if (result.has_unread_runtime) facts_.collects_garbage = true;
    cost_of_looks_ += sampled.look.lock_use.cost();
    if (sampled.look.is_first_of_helper) holdings_read_ = 0;
    // Reset the holders if a new helper groups the blocks differently, or if a full look failed to refresh them.
    const bool fell_short = sampled.wanted == census::Depth::Graph && result.depth != census::Depth::Graph;
    if (sampled.look.is_first_of_helper || fell_short) by_holder_.clear();

    for (const auto& [when, bytes] : sampled.counters) {
        if (when >= *start_)
            append(totals_[Measure::Counter], {seconds(when - *start_), as_level(bytes)}, kMaxReadingsOfTotal);
    }
    Process described = looks::describe(sampled.look, looks::GroupFindings::Never);
    if (result.depth == census::Depth::Graph) add_holders(result, described, time);
    // Take totals only from quick looks: a full look may merge small findings of any kind.
    if (result.depth == census::Depth::Sizes) {
        const bool has_holdings =
            std::exchange(holdings_read_, sampled.look.holdings_read) != sampled.look.holdings_read;
        add_totals(result, time, has_holdings);
        add_outside_blocks(result, described, time, has_holdings);
        add_size_classes(result, time);
        add_copies(sampled.look, time);
    }
    add_samples(sampled);

    described.findings.clear();
    if (sampled.wanted == census::Depth::Graph) {
        holders_time_ = sampled.time;
        has_full_look_ = true;
    } else if (has_full_look_ && sampled.time - holders_time_ < kMaxAgeOfHolders) {
        described.census = std::move(latest_->census);
        described.resident_by_kind = std::move(latest_->resident_by_kind);
    } else {
        by_holder_.clear();
    }
    latest_ = std::move(described);
    latest_time_ = sampled.time;
}

HostHooks Recorder::useful_hooks() const {
    const auto any_rises = [&](std::initializer_list<Measure> measures) {
        return std::ranges::any_of(measures, [&](Measure measure) {
            const auto total = totals_.find(measure);
            return total != totals_.end() && may_be_rising(total->second, least_gain(measure));
        });
    };
    using enum Measure;
    const auto large = by_size_.find(census::Key{kLargeSizeClass});
    return {.pages = any_rises({Mappings, Stacks, Runtime, Shared, Copies}) ||
                     (large != by_size_.end() && may_be_rising(large->second.part.finding.history, least_gain(Blocks))),
            .kernel_pages = any_rises({Shared, Pipes, Sockets, Descriptors, PageTables})};
}

std::vector<const Recorder::Tracked*> Recorder::current_parts() const {
    std::vector<const Tracked*> parts;
    for (const Table* table : {&by_holder_, &outside_blocks_}) {
        for (const auto& [key, tracked] : *table) {
            if (tracked.looks_absent == 0) parts.push_back(&tracked);
        }
    }
    return parts;
}

void Recorder::describe(Process& process, const StackOf& stack_of, const ThreadOf& thread_of) const {
    const auto with_samples = [&](const Tracked& tracked) {
        Part part = tracked.part;
        if (!stack_of || part.finding.bytes < kMinBytesForSamples) return part;
        std::vector<std::pair<SampleKey, SampleGroup>> groups(tracked.samples.begin(), tracked.samples.end());
        std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.second.bytes; });
        groups.resize(std::min(groups.size(), kMaxSampleGroupsOfPart));
        for (auto& [key, group] : groups) {
            SiteId site{};
            std::tie(site, group.origin, group.size_class) = key;
            group.stack = stack_of(site);
            if (thread_of) group.thread = thread_of(site);
            part.samples.push_back(std::move(group));
        }
        return part;
    };
    Readings& readings = process.readings.emplace(facts_);
    if (!latest_) return;
    for (const auto& [measure, history] : totals_) readings.totals.push_back({measure, history});
    for (const Tracked* tracked : current_parts()) readings.parts.push_back(with_samples(*tracked));
    for (const auto& [key, tracked] : by_size_) {
        if (tracked.looks_absent == 0) readings.size_classes.push_back(with_samples(tracked));
    }
    process.examined = to_wall_time(by_holder_.empty() ? latest_time_ : holders_time_);
    process.census = latest_->census;
    process.resident_by_kind = latest_->resident_by_kind;
    process.notes.insert(process.notes.end(), latest_->notes.begin(), latest_->notes.end());
    const double length = seconds(latest_time_ - *start_);
    if (length > 0) process.cost = {.looks_ratio = std::min(1.0, seconds(cost_of_looks_) / length)};
}

std::optional<Process> Recorder::subject() const {
    std::optional<Process> described = latest_;
    if (described) described->notes.clear();
    return described;
}

}  // namespace heaptap
