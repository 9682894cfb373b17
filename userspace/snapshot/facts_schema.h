// The fields of facts.h in the snapshot format.
#pragma once

#include "snapshot/facts.h"
#include "snapshot/schema.h"

namespace heaptap::schema {

template <>
inline constexpr Names<BlockName::By, 5> kNames<BlockName::By>{{
    {"nothing", BlockName::By::Nothing},
    {"type", BlockName::By::Type},
    {"size", BlockName::By::Size},
    {"several_sizes", BlockName::By::SeveralSizes},
    {"being_the_rest", BlockName::By::BeingTheRest},
}};
template <>
inline constexpr Names<Contents, 4> kNames<Contents>{{
    {"unknown", Contents::Unknown},
    {"zeros", Contents::Zeros},
    {"text", Contents::Text},
    {"pointers", Contents::Pointers},
}};
template <>
inline constexpr Names<Hidden, 5> kNames<Hidden>{{
    {"nothing", Hidden::Nothing},
    {"in_swap", Hidden::InSwap},
    {"left_out_of_core", Hidden::LeftOutOfCore},
    {"in_io_uring", Hidden::InIoUring},
    {"outside_sample", Hidden::OutsideSample},
}};
template <>
inline constexpr Names<FindingFacts::Form, 8> kNames<FindingFacts::Form>{{
    {"plain", FindingFacts::Form::Plain},
    {"rest", FindingFacts::Form::Rest},
    {"group", FindingFacts::Form::Group},
    {"size_class", FindingFacts::Form::SizeClass},
    {"merged", FindingFacts::Form::Merged},
    {"unreadable_heap", FindingFacts::Form::UnreadableHeap},
    {"copies", FindingFacts::Form::Copies},
    {"charge", FindingFacts::Form::Charge},
}};
template <>
inline constexpr Names<FindingFacts::Cause, 4> kNames<FindingFacts::Cause>{{
    {"unknown", FindingFacts::Cause::Unknown},
    {"another_process", FindingFacts::Cause::AnotherProcess},
    {"copy_on_write", FindingFacts::Cause::CopyOnWrite},
    {"huge_pages", FindingFacts::Cause::HugePages},
}};
template <>
inline constexpr Names<Grounds::Reason, 12> kNames<Grounds::Reason>{{
    {"unreadable", Grounds::Reason::Unreadable},
    {"too_few_looks", Grounds::Reason::TooFewLooks},
    {"gained", Grounds::Reason::Gained},
    {"may_be_warming", Grounds::Reason::MayBeWarming},
    {"may_be_cycle", Grounds::Reason::MayBeCycle},
    {"collected_heap", Grounds::Reason::CollectedHeap},
    {"account_unjudged", Grounds::Reason::AccountUnjudged},
    {"garbage", Grounds::Reason::Garbage},
    {"offset_growth", Grounds::Reason::OffsetGrowth},
    {"shrinks", Grounds::Reason::Shrinks},
    {"uneven", Grounds::Reason::Uneven},
    {"nothing_grew", Grounds::Reason::NothingGrew},
}};

template <>
inline constexpr std::tuple kFields<BlockName>{
    field("by", &BlockName::by),
    field("type", &BlockName::type),
    field("most_bytes", &BlockName::most_bytes),
    field("above_bytes", &BlockName::above_bytes),
};

template <>
inline constexpr std::tuple kFields<BlockCount>{
    field("name", &BlockCount::name),
    field("blocks", &BlockCount::blocks),
    field("contents", &BlockCount::contents),
};

template <>
inline constexpr std::tuple kFields<FreeCause>{
    field("free_bytes", &FreeCause::free_bytes),
    field("blocks", &FreeCause::blocks),
    field("used_bytes", &FreeCause::used_bytes),
};

template <>
inline constexpr std::tuple kFields<FreeMemory>{
    field("releasable_bytes", &FreeMemory::releasable_bytes),
    field("pinned_bytes", &FreeMemory::pinned_bytes),
    field("cached_bytes", &FreeMemory::cached_bytes),
    field("exceeds_used", &FreeMemory::exceeds_used),
    field("arenas", &FreeMemory::arenas),
    field("fullest_arena_bytes", &FreeMemory::fullest_arena_bytes),
    field("set_aside", &FreeMemory::set_aside),
    field("pinned_by", &FreeMemory::pinned_by),
};

template <>
inline constexpr std::tuple kFields<FindingFacts>{
    field("form", &FindingFacts::form),
    field("count", &FindingFacts::count),
    field("ended_threads", &FindingFacts::ended_threads),
    field("main_blocks", &FindingFacts::main_blocks),
    field("has_size_range", &FindingFacts::has_size_range),
    field("hidden", &FindingFacts::hidden),
    field("is_doubtful", &FindingFacts::is_doubtful),
    field("also_held_bytes", &FindingFacts::also_held_bytes),
    field("lazy_bytes", &FindingFacts::lazy_bytes),
    field("swapped_bytes", &FindingFacts::swapped_bytes),
    field("hugetlb_bytes", &FindingFacts::hugetlb_bytes),
    field("untouched_bytes", &FindingFacts::untouched_bytes),
    field("free", &FindingFacts::free),
    field("place_in_words", &FindingFacts::place_in_words),
    field("remedies", &FindingFacts::remedies),
    field("samples", &FindingFacts::samples),
    field("share_of_stack", &FindingFacts::share_of_stack),
    field("cause", &FindingFacts::cause),
    field("filled_mapping_bytes", &FindingFacts::filled_mapping_bytes),
    field("ceiling_above_limit_bytes", &FindingFacts::ceiling_above_limit_bytes),
    field("owning_heap", &FindingFacts::owning_heap),
    field("is_reclaimable", &FindingFacts::is_reclaimable),
    field("cache_bytes_per_second", &FindingFacts::cache_bytes_per_second),
    field("is_cache_upkeep", &FindingFacts::is_cache_upkeep),
    field("first_file", &FindingFacts::first_file),
    field("kernel_callers", &FindingFacts::kernel_callers),
};

template <>
inline constexpr std::tuple kFields<Grounds>{
    field("reason", &Grounds::reason),
    field("bytes_per_second", &Grounds::bytes_per_second),
    field("seconds", &Grounds::seconds),
    field("looks", &Grounds::looks),
    field("needed_looks", &Grounds::needed_looks),
    field("name", &Grounds::name),
};

template <typename T>
requires(std::is_same_v<T, BlockName> || std::is_same_v<T, BlockCount> || std::is_same_v<T, FreeCause> ||
         std::is_same_v<T, FreeMemory> || std::is_same_v<T, FindingFacts> ||
         std::is_same_v<T, Grounds>) inline constexpr bool kIsSparse<T> = true;

}  // namespace heaptap::schema
