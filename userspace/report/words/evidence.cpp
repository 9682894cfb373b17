#include "report/words/evidence.h"

#include <fmt/format.h>

#include "base/units.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

using Sentences = std::vector<std::string>;

void add_holder_evidence(Sentences& said, const Finding& finding) {
    const FindingFacts& facts = *finding.facts;
    if (finding.bytes_error)
        said.push_back(fmt::format("Its size is from a sample, give or take {}.", size_text(*finding.bytes_error)));
    if (!finding.also_held_by.empty() && finding.bytes_error) {
        said.push_back(fmt::format("Some of it may belong to {}, whose blocks look the same.",
                                   fmt::join(finding.also_held_by, "; ")));
    } else if (!finding.also_held_by.empty()) {
        said.push_back(fmt::format("It is also reached from {}.", fmt::join(finding.also_held_by, "; ")));
    } else if (facts.also_held_bytes != 0) {
        said.push_back(fmt::format("Other roots also reach {} of it.", size_text(facts.also_held_bytes)));
    }
    if (!facts.is_doubtful) return;
    said.emplace_back(finding.kind == MemoryKind::Unreachable
                          ? "A running thread may still hold it in a register; a second census will tell."
                          : "All of it hangs from one word that may be stale, so it may be lost.");
}

void add_page_evidence(Sentences& said, const Finding& finding) {
    const auto add = [&](Bytes bytes, std::string_view what) {
        if (bytes > finding.bytes / 10) said.push_back(fmt::format("{} of it {}.", size_text(bytes), what));
    };
    const FindingFacts& facts = *finding.facts;
    add(facts.lazy_bytes,
        "was given back with MADV_FREE: it counts in RSS until the kernel needs it, and is no growth");
    add(facts.swapped_bytes, "is swapped out");
    add(facts.hugetlb_bytes, "is in reserved huge pages (hugetlb)");
    add(facts.untouched_bytes, "has never been touched, and takes no memory yet");
}

void add_free_memory_evidence(Sentences& said, const FreeMemory& free) {
    said.push_back(fmt::format("{} could be returned; {} lies between blocks in use; {} is in caches.",
                               size_text(free.releasable_bytes), size_text(free.pinned_bytes),
                               size_text(free.cached_bytes)));
    if (free.arenas > 1 && free.fullest_arena_bytes) {
        said.push_back(fmt::format("There are {}; the fullest keeps {}.", counted(free.arenas, "arena"),
                                   size_text(*free.fullest_arena_bytes)));
    }
    Sentences parts;
    for (const FreeCause& each : free.set_aside) {
        parts.push_back(fmt::format("{} for {}-byte blocks", size_text(each.free_bytes),
                                    format_count(each.blocks.name.most_bytes)));
    }
    if (!parts.empty()) said.push_back(fmt::format("It has set aside {}.", fmt::join(parts, ", ")));
    for (const FreeCause& each : free.pinned_by) {
        said.push_back(fmt::format("{} x {}, {} in all, keep {} resident.", format_count(each.blocks.blocks),
                                   each.blocks.name.label(), size_text(each.used_bytes), size_text(each.free_bytes)));
    }
}

void add_growth_evidence(Sentences& said, const FindingFacts& facts) {
    using Cause = FindingFacts::Cause;
    if (facts.cause == Cause::AnotherProcess) said.emplace_back("It grows, but another process fills it.");
    if (facts.cause == Cause::CopyOnWrite) {
        said.emplace_back(
            "This is copy-on-write: writing to a page that it inherited gives it a copy. Its RSS stays the same, but "
            "the service is charged for both.");
    }
    if (facts.cause == Cause::HugePages) {
        said.emplace_back(
            "It grows by transparent huge pages, and the program was not seen to touch them. The kernel's khugepaged "
            "fills in the holes around pages that are in use.");
    }
    if (facts.filled_mapping_bytes)
        said.push_back(
            fmt::format("It fills {} that had been mapped already.", size_text(*facts.filled_mapping_bytes)));
    if (facts.owning_heap) {
        said.push_back(
            fmt::format("Objects in the {} may own it, and free it when they are collected.", *facts.owning_heap));
    }
}

void add_kernel_evidence(Sentences& said, const FindingFacts& facts) {
    if (facts.is_reclaimable) said.emplace_back("The kernel takes it back when memory is short.");
    if (facts.cache_bytes_per_second > 0)
        said.push_back(fmt::format("It fills by {}/s, which is no leak.", size_text(facts.cache_bytes_per_second)));
    if (facts.first_file) said.push_back(fmt::format("The first file of this stack was {}.", *facts.first_file));
    if (!facts.kernel_callers.empty())
        said.push_back(fmt::format("The kernel takes it in {}.", fmt::join(facts.kernel_callers, ", called by ")));
    if (facts.is_cache_upkeep) said.emplace_back("These are the page cache's records of its pages, and no leak.");
}

}  // namespace

std::vector<std::string> evidence_of(const Finding& finding) {
    const FindingFacts& facts = finding.facts.value();
    Sentences said;
    if (facts.samples > 0) {
        said.push_back(fmt::format("This code accounts for {:.0f}% of the bytes that {} in it stand{} for.",
                                   100 * facts.share_of_stack, counted(facts.samples, "sample"),
                                   facts.samples == 1 ? "s" : ""));
    }
    add_holder_evidence(said, finding);
    add_page_evidence(said, finding);
    if (facts.free) add_free_memory_evidence(said, *facts.free);
    add_growth_evidence(said, facts);
    add_kernel_evidence(said, facts);
    if (facts.ceiling_above_limit_bytes) {
        said.push_back(fmt::format("It would stop at {}, but the memory limit comes first.",
                                   size_text(*facts.ceiling_above_limit_bytes)));
    }
    return said;
}

std::vector<std::string> advice_of(const Finding& finding) {
    constexpr Bytes kCachedStackBytes = 40 << 20;  // glibc's cache of joined threads' stacks
    const FindingFacts& facts = finding.facts.value();
    Sentences said = facts.remedies;
    if (facts.ended_threads > facts.count / 2 && finding.bytes > kCachedStackBytes)
        said.emplace_back("Join or detach each thread. Until then its stack stays.");
    if (facts.free && facts.free->pinned_bytes > finding.bytes / 2 && facts.free->exceeds_used) {
        said.emplace_back(
            "No call or setting returns what lies between blocks in use. That takes a restart, or defragmenting if the "
            "program can move its blocks.");
    }
    if (facts.cause == FindingFacts::Cause::HugePages) {
        said.emplace_back(
            "MADV_NOHUGEPAGE stops that for this memory, and 0 in /sys/kernel/mm/transparent_hugepage/khugepaged/"
            "max_ptes_none for the whole machine.");
    }
    return said;
}

}  // namespace heaptap
