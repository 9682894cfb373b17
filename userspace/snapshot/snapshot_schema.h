// The fields of the snapshot format, listed once for both the writer and the reader.
#pragma once

#include "snapshot/facts_schema.h"
#include "snapshot/snapshot.h"

namespace heaptap::schema {

constexpr std::string_view kFormat = "heaptap";
constexpr std::uint64_t kVersion = 1;

template <>
inline constexpr Names<ProcessState, 3> kNames<ProcessState>{
    {{"running", ProcessState::Running}, {"exited", ProcessState::Exited}, {"execed", ProcessState::Execed}}};
template <>
inline constexpr Names<GrowthVerdict, 4> kNames<GrowthVerdict>{{
    {"growing", GrowthVerdict::Growing},
    {"steady", GrowthVerdict::Steady},
    {"undecided", GrowthVerdict::Undecided},
    {"filling", GrowthVerdict::Filling},
}};
template <>
inline constexpr Names<MemoryKind, 9> kNames<MemoryKind>{{
    {"unreachable", MemoryKind::Unreachable},
    {"held", MemoryKind::Held},
    {"allocator", MemoryKind::Allocator},
    {"mapping", MemoryKind::Mapping},
    {"thread_stacks", MemoryKind::ThreadStacks},
    {"runtime", MemoryKind::Runtime},
    {"shared", MemoryKind::Shared},
    {"files", MemoryKind::Files},
    {"kernel", MemoryKind::Kernel},
}};
template <>
inline constexpr Names<Measure, 18> kNames<Measure>{{
    {"blocks", Measure::Blocks},
    {"allocator", Measure::Allocator},
    {"mappings", Measure::Mappings},
    {"stacks", Measure::Stacks},
    {"runtime", Measure::Runtime},
    {"shared", Measure::Shared},
    {"pipes", Measure::Pipes},
    {"sockets", Measure::Sockets},
    {"descriptors", Measure::Descriptors},
    {"page_tables", Measure::PageTables},
    {"copies", Measure::Copies},
    {"lost", Measure::Lost},
    {"collected", Measure::Collected},
    {"garbage", Measure::Garbage},
    {"live", Measure::Live},
    {"private", Measure::Private},
    {"counter", Measure::Counter},
    {"huge_pages", Measure::HugePages},
}};
template <>
inline constexpr Names<SampleOrigin, 3> kNames<SampleOrigin>{{
    {"allocation", SampleOrigin::Allocation},
    {"fault", SampleOrigin::Fault},
    {"thread_start", SampleOrigin::ThreadStart},
}};
template <>
inline constexpr Names<StackRole, 7> kNames<StackRole>{{
    {"allocated", StackRole::Allocated},
    {"first touched", StackRole::FirstTouched},
    {"started", StackRole::Started},
    {"copied", StackRole::Copied},
    {"filled", StackRole::Filled},
    {"opened", StackRole::Opened},
    {"caused", StackRole::Caused},
}};
template <>
inline constexpr Names<Confidence, 3> kNames<Confidence>{{
    {"low", Confidence::Low},
    {"medium", Confidence::Medium},
    {"high", Confidence::High},
}};

constexpr std::array<std::pair<std::string_view, bool Caveats::*>, 3> kCaveats{
    {{"sampled", &Caveats::sampled}, {"windowed", &Caveats::windowed}, {"incomplete", &Caveats::incomplete}}};

template <>
inline constexpr std::tuple kFields<Frame>{
    field("function", &Frame::function),
    field("file", &Frame::file),
    field("line", &Frame::line),
    field("module", &Frame::module),
    field("build_id", &Frame::build_id),
    field("offset", &Frame::offset),
    field("function_offset", &Frame::function_offset),
    field("inlined", &Frame::inlined),
};

template <>
inline constexpr std::tuple kFields<Site>{
    field("stack", &Site::stack, kRequired),
    field("stack_end", &Site::stack_end),
    field("allocations", &Site::allocations, kRequired),
    field("allocated_bytes", &Site::allocated_bytes, kRequired),
    field("live_blocks", &Site::live_blocks, kRequired),
    field("live_bytes", &Site::live_bytes, kRequired),
    field("bytes_at_peak", &Site::bytes_at_peak),
    field("growth_bytes_per_second", &Site::growth_bytes_per_second),
    field("died_young", &Site::died_young),
    field("survived", &Site::survived),
    field("allocated_bytes_error", &Site::allocated_bytes_error),
    field("live_bytes_error", &Site::live_bytes_error),
    field("unknown_fate_bytes", &Site::unknown_fate_bytes),
    field("thread", &Site::thread),
};

template <>
inline constexpr std::tuple kFields<BlindSpot>{
    field("cause", &BlindSpot::cause, kRequired),
    field("bytes", &BlindSpot::bytes),
    field("explanation", &BlindSpot::explanation),
    field("next_step", &BlindSpot::next_step),
};

template <>
inline constexpr std::tuple kFields<Heap>{
    field("allocator", &Heap::allocator),
    field("caveats", &Heap::caveats, kRequired),
    field("blind_spots", &Heap::blind_spots),
    field("lost_events", &Heap::lost_events),
    field("traced_since", &Heap::traced_since, kRequired),
    field("trace_id", &Heap::trace_id),
    field("traced_seconds", &Heap::traced_seconds),
    field("from_start", &Heap::from_start),
    field("sample_bytes", &Heap::sample_bytes),
    field("coverage_ratio", &Heap::coverage_ratio),
    field("overhead_ratio", &Heap::overhead_ratio),
    field("budget_ratio", &Heap::budget_ratio),
    field("probe_hits", &Heap::probe_hits),
    field("allocations", &Heap::allocations, kRequired),
    field("allocated_bytes", &Heap::allocated_bytes, kRequired),
    field("live_blocks", &Heap::live_blocks, kRequired),
    field("live_bytes", &Heap::live_bytes, kRequired),
    field("rounding_bytes", &Heap::rounding_bytes),
    field("peak_bytes", &Heap::peak_bytes),
    field("recent_peak_bytes", &Heap::recent_peak_bytes),
    field("growth_bytes_per_second", &Heap::growth_bytes_per_second),
    field("died_young", &Heap::died_young),
    field("survived", &Heap::survived),
    field("unknown_fate_bytes", &Heap::unknown_fate_bytes),
    field("sites", &Heap::sites, kRequired),
};

template <>
inline constexpr std::tuple kFields<PageSite>{
    field("stack", &PageSite::stack, kRequired),
    field("stack_end", &PageSite::stack_end),
    field("faulted_bytes", &PageSite::faulted_bytes, kRequired),
    field("resident_bytes", &PageSite::resident_bytes),
    field("thread", &PageSite::thread),
    field("use", &PageSite::use),
    field("file", &PageSite::file),
};

template <>
inline constexpr std::tuple kFields<Pages>{
    field("lost_events", &Pages::lost_events),
    field("sites", &Pages::sites, kRequired),
    field("of_kernel", &Pages::of_kernel),
};

template <>
inline constexpr std::tuple kFields<RssParts>{
    field("anonymous_bytes", &RssParts::anonymous_bytes, kRequired),
    field("file_bytes", &RssParts::file_bytes, kRequired),
    field("shared_bytes", &RssParts::shared_bytes, kRequired),
};

template <>
inline constexpr std::tuple kFields<RssChange>{
    field("total_bytes", &RssChange::total_bytes, kRequired),
    field("live_heap_bytes", &RssChange::live_heap_bytes),
    field("other_anonymous_bytes", &RssChange::other_anonymous_bytes, kRequired),
    field("file_bytes", &RssChange::file_bytes, kRequired),
    field("shared_bytes", &RssChange::shared_bytes, kRequired),
    field("unexplained_bytes", &RssChange::unexplained_bytes, kRequired),
};

template <>
inline constexpr std::tuple kFields<TimelinePoint>{
    field("live_bytes", &TimelinePoint::live_bytes),
    field("rss_bytes", &TimelinePoint::rss_bytes),
    field("allocated_bytes_per_second", &TimelinePoint::allocated_bytes_per_second),
    field("jit_code_bytes", &TimelinePoint::jit_code_bytes),
    field("loaded_image_bytes", &TimelinePoint::loaded_image_bytes),
};

template <>
inline constexpr std::tuple kFields<Timeline>{
    field("start", &Timeline::start, kRequired),
    field("interval_seconds", &Timeline::interval_seconds, kRequired),
    field("points", &Timeline::points, kRequired),
};

template <>
inline constexpr std::tuple kFields<Descendant>{
    field("pid", &Descendant::pid, kRequired),
    field("comm", &Descendant::comm, kRequired),
    field("cmdline", &Descendant::cmdline),
    field("rss_bytes", &Descendant::rss_bytes),
    field("rss_change_bytes", &Descendant::rss_change_bytes),
    field("rss_growth_bytes_per_second", &Descendant::rss_growth_bytes_per_second),
};

template <>
inline constexpr std::tuple kFields<BlockGroup>{
    field("label", &BlockGroup::label, kRequired),
    field("blocks", &BlockGroup::blocks, kRequired),
    field("bytes", &BlockGroup::bytes, kRequired),
};

template <>
inline constexpr std::tuple kFields<Finding>{
    field("kind", &Finding::kind, kRequired),
    field("bytes", &Finding::bytes, kRequired),
    field("blocks", &Finding::blocks),
    field("growth_bytes_per_second", &Finding::growth_bytes_per_second),
    field("type", &Finding::type),
    field("held_by", &Finding::held_by),
    field("stack", &Finding::stack),
    field("caller", &Finding::caller),
    field("common_frames", &Finding::common_frames),
    field("stack_role", &Finding::stack_role),
    field("thread", &Finding::thread),
    field("confidence", &Finding::confidence),
    field("place", &Finding::place),
    field("summary", &Finding::summary),
    field("description", &Finding::description),
    field("evidence", &Finding::evidence),
    field("advice", &Finding::advice),
    field("groups", &Finding::groups),
    field("growth_low", &Finding::growth_low),
    field("growth_high", &Finding::growth_high),
    field("ceiling_bytes", &Finding::ceiling_bytes),
    field("history", &Finding::history),
    field("also_held_by", &Finding::also_held_by),
    field("bytes_error", &Finding::bytes_error),
    field("facts", &Finding::facts),
};

template <>
inline constexpr std::tuple kFields<MemoryLimit>{
    field("cgroup", &MemoryLimit::cgroup),
    field("limit_bytes", &MemoryLimit::limit_bytes, kRequired),
    field("charged_bytes", &MemoryLimit::charged_bytes, kRequired),
    field("reclaimable_bytes", &MemoryLimit::reclaimable_bytes),
    field("throttles", &MemoryLimit::throttles),
};

template <>
inline constexpr std::tuple kFields<Cost>{
    field("probes_ratio", &Cost::probes_ratio),
    field("looks_ratio", &Cost::looks_ratio),
    field("cpu_seconds", &Cost::cpu_seconds),
    field("peak_bytes", &Cost::peak_bytes),
};

template <>
inline constexpr std::tuple kFields<MemoryPart>{
    field("kind", &MemoryPart::kind, kRequired),
    field("bytes", &MemoryPart::bytes, kRequired),
};

template <>
inline constexpr std::tuple kFields<CensusHeap>{
    field("allocator", &CensusHeap::allocator, kRequired),     field("arenas", &CensusHeap::arenas),
    field("used_blocks", &CensusHeap::used_blocks, kRequired), field("used_bytes", &CensusHeap::used_bytes, kRequired),
    field("cached_bytes", &CensusHeap::cached_bytes),          field("pinned_bytes", &CensusHeap::pinned_bytes),
    field("releasable_bytes", &CensusHeap::releasable_bytes),  field("unread_bytes", &CensusHeap::unread_bytes),
};

template <>
inline constexpr std::tuple kFields<HolderNode>{
    field("parent", &HolderNode::parent),
    field("name", &HolderNode::name, kRequired),
    field("blocks", &HolderNode::blocks, kRequired),
    field("bytes", &HolderNode::bytes, kRequired),
};

template <>
inline constexpr std::tuple kFields<Census>{
    field("allocator", &Census::allocator, kRequired),
    field("caveats", &Census::caveats),
    field("used_blocks", &Census::used_blocks, kRequired),
    field("used_bytes", &Census::used_bytes, kRequired),
    field("unreachable_blocks", &Census::unreachable_blocks),
    field("unreachable_bytes", &Census::unreachable_bytes),
    field("free_resident_bytes", &Census::free_resident_bytes, kRequired),
    field("releasable_bytes", &Census::releasable_bytes, kRequired),
    field("seconds", &Census::seconds),
    field("heaps", &Census::heaps),
    field("groups", &Census::groups),
    field("holders", &Census::holders),
    field("sampled", &Census::sampled),
};

template <>
inline constexpr std::tuple kFields<Total>{
    field("measure", &Total::measure, kRequired),
    field("history", &Total::history, kRequired),
};

template <>
inline constexpr std::tuple kFields<SampleGroup>{
    field("stack", &SampleGroup::stack, kRequired),
    field("thread", &SampleGroup::thread),
    field("origin", &SampleGroup::origin, kRequired),
    field("size_class", &SampleGroup::size_class),
    field("count", &SampleGroup::count, kRequired),
    field("bytes", &SampleGroup::bytes, kRequired),
    field("lasting_bytes", &SampleGroup::lasting_bytes, kRequired),
};

template <>
inline constexpr std::tuple kFields<Part>{
    field("measure", &Part::measure, kRequired),
    field("finding", &Part::finding, kRequired),
    field("samples", &Part::samples),
    field("size_class", &Part::size_class),
    field("mapped", &Part::mapped),
    field("touched", &Part::touched),
    field("room_bytes", &Part::room_bytes),
    field("region_bytes", &Part::region_bytes),
};

template <>
inline constexpr std::tuple kFields<Readings>{
    field("totals", &Readings::totals, kRequired),
    field("parts", &Readings::parts),
    field("size_classes", &Readings::size_classes),
    field("age_seconds", &Readings::age_seconds),
    field("below_peak_bytes", &Readings::below_peak_bytes),
    field("collector", &Readings::collector),
    field("collects_garbage", &Readings::collects_garbage),
    field("failure", &Readings::failure),
    field("cgroups", &Readings::cgroups),
};

template <>
inline constexpr std::tuple kFields<Process>{
    field("pid", &Process::pid, kRequired),
    field("image_id", &Process::image_id),
    field("parent_pid", &Process::parent_pid),
    field("comm", &Process::comm, kRequired),
    field("cmdline", &Process::cmdline),
    field("unit", &Process::unit),
    field("container", &Process::container),
    field("state", &Process::state, kRequired),
    field("forked", &Process::forked),
    field("started", &Process::started),
    field("ended", &Process::ended),
    field("exit_code", &Process::exit_code),
    field("exit_signal", &Process::exit_signal),
    field("oom_killed", &Process::oom_killed),
    field("rss_bytes", &Process::rss_bytes),
    field("pss_bytes", &Process::pss_bytes),
    field("max_rss_bytes", &Process::max_rss_bytes),
    field("getrusage_max_rss_bytes", &Process::getrusage_max_rss_bytes),
    field("rss_parts", &Process::rss_parts),
    field("rss_growth_bytes_per_second", &Process::rss_growth_bytes_per_second),
    field("rss_change", &Process::rss_change),
    field("tracing", &Process::tracing),
    field("untraced_reason", &Process::untraced_reason),
    field("notes", &Process::notes),
    field("heap", &Process::heap),
    field("pages", &Process::pages),
    field("kernel", &Process::kernel),
    field("timeline", &Process::timeline),
    field("untraced_descendants", &Process::untraced_descendants),
    field("verdict", &Process::verdict),
    field("verdict_reason", &Process::verdict_reason),
    field("grounds", &Process::grounds),
    field("watched_seconds", &Process::watched_seconds),
    field("examined", &Process::examined),
    field("findings", &Process::findings),
    field("census", &Process::census),
    field("resident_by_kind", &Process::resident_by_kind),
    field("memory_limit", &Process::memory_limit),
    field("machine_memory", &Process::machine_memory),
    field("growth_low", &Process::growth_low),
    field("growth_high", &Process::growth_high),
    field("hidden_growth_bytes_per_second", &Process::hidden_growth_bytes_per_second),
    field("slowing", &Process::slowing),
    field("provisional", &Process::provisional),
    field("heaptap_lacked_memory", &Process::heaptap_lacked_memory),
    field("cost", &Process::cost),
    field("readings", &Process::readings),
};

template <>
inline constexpr std::tuple kFields<AccountPart>{
    field("kind", &AccountPart::kind, kRequired),
    field("use", &AccountPart::use, kRequired),
    field("bytes", &AccountPart::bytes, kRequired),
    field("reclaimable", &AccountPart::reclaimable),
    field("growth_bytes_per_second", &AccountPart::growth_bytes_per_second),
    field("history", &AccountPart::history),
};

template <>
inline constexpr std::tuple kFields<Account>{
    field("cgroup", &Account::cgroup),           field("charged_bytes", &Account::charged_bytes, kRequired),
    field("limit_bytes", &Account::limit_bytes), field("oom_kills", &Account::oom_kills),
    field("parts", &Account::parts, kRequired),  field("slab_caches", &Account::slab_caches),
};

template <>
inline constexpr std::tuple kFields<LostEvents>{
    field("reason", &LostEvents::reason, kRequired),
    field("count", &LostEvents::count, kRequired),
};

template <>
inline constexpr std::tuple kFields<Snapshot>{
    field("time", &Snapshot::time, kRequired),
    field("frames", &Snapshot::frames, kRequired),
    field("processes", &Snapshot::processes, kRequired),
    field("lost_events", &Snapshot::lost_events),
    field("dropped_processes", &Snapshot::dropped_processes),
    field("verdict", &Snapshot::verdict),
    field("accounts", &Snapshot::accounts),
};

}  // namespace heaptap::schema
