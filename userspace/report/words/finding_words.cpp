#include "report/words/finding_words.h"

#include <fmt/format.h>

#include "base/units.h"
#include "callers/callers.h"
#include "callers/frame_names.h"
#include "report/words/evidence.h"
#include "report/words/verdict_words.h"
#include "report/words/wording.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

using Form = FindingFacts::Form;

/// A summary in two parts, between which `text` inserts the growth rate.
struct Headline {
    std::string how_much;
    std::string what;
    bool starts_with_holder = false;

    [[nodiscard]] std::string text(double growth = 0) const {
        const std::string gain = growth > 0 ? fmt::format("{} {}/s", starts_with_holder ? " and gains" : ", growing by",
                                                          format_bytes(growth))
                                            : "";
        return how_much + gain + (what.empty() ? "" : ": ") + what;
    }
};

std::string within(const std::string& name, std::size_t width) {
    return name.size() > width ? abbreviate(name, width) : name;
}

std::string main_blocks_text(const FindingFacts& facts, std::size_t name_width) {
    constexpr std::array<std::string_view, 4> kContents{"", " of zeros", " of text", " with pointers"};
    std::vector<std::string> parts;
    for (BlockCount each : facts.main_blocks) {
        if (parts.empty()) each.name.type = within(each.name.type, name_width);
        parts.push_back(each.name.label(each.blocks).append(kContents.at(raw(each.contents))));
    }
    return fmt::to_string(fmt::join(parts, ", with "));
}

Headline headline_of_blocks(const Finding& finding, const std::string& size, std::size_t name_width) {
    const FindingFacts& facts = *finding.facts;
    const std::uint64_t count = finding.blocks.value_or(0);
    const std::string blocks = main_blocks_text(facts, name_width);
    const bool is_lost = finding.kind == MemoryKind::Unreachable;
    if (facts.form == Form::Group) return {size + " is allocated", blocks};
    if (facts.form == Form::Merged)
        return {size + (is_lost ? " is lost" : " is allocated"), format_count(count) + " blocks of many sizes"};
    if (facts.form == Form::SizeClass) {
        return {size + " is allocated",
                fmt::format("{} blocks of {}{}", format_count(count), facts.has_size_range ? "about " : "",
                            size_text(finding.bytes / std::max(static_cast<double>(count), 1.0)))};
    }
    if (is_lost) return {size + (facts.form == Form::Rest ? " is lost in smaller groups" : " is lost"), blocks};
    if (facts.hidden != Hidden::Nothing)
        return {fmt::format("{} may be held by {}, or lost", size, hiding_place(facts.hidden)), blocks};
    if (finding.held_by && !finding.held_by->empty())
        return {fmt::format("{} holds {}", within(finding.held_by->front(), name_width), size), blocks, true};
    if (finding.kind == MemoryKind::Runtime) return {"The runtime holds " + size, blocks, true};
    return {"Various roots hold " + size, blocks};
}

std::string kernel_headline(const std::string& place, std::uint64_t count, const std::string& size) {
    if (place == uses::kPipes) return fmt::format("{} lies unread in {}", size, counted(count, "pipe"));
    if (place == uses::kSockets) return fmt::format("{} is queued in {}", size, counted(count, "socket"));
    if (place == uses::kDescriptors)
        return fmt::format("The kernel keeps about {} for {}", size, counted(count, "open descriptor"));
    return fmt::format("{} is in the kernel's {}", size, place);
}

Headline headline_of_place(const Finding& finding, const std::string& size) {
    const FindingFacts& facts = *finding.facts;
    const std::string place = finding.place.value_or("");
    switch (finding.kind) {
        case MemoryKind::Allocator:
            return {fmt::format("{} keeps {} that the program has freed", place, size)};
        case MemoryKind::Mapping:
            return {fmt::format("{} is in {} outside the allocator", size, counted(facts.count, "mapping")), place};
        case MemoryKind::ThreadStacks:
            return {fmt::format(
                "{} is in the stacks of {}{}", size, counted(facts.count, "thread"),
                facts.ended_threads == 0 ? "" : ", " + format_count(facts.ended_threads) + " of which have ended")};
        case MemoryKind::Runtime:
            if (facts.place_in_words.empty()) return {size + " is in a runtime's heap", place};
            return {fmt::format("{} is in {}", size, facts.place_in_words)};
        case MemoryKind::Shared:
            return {size + " is shared memory",
                    place + (facts.count > 1 ? ", in " + counted(facts.count, "piece") : "")};
        case MemoryKind::Kernel:
            return {kernel_headline(place, facts.count, size)};
        default:
            return {fmt::format("{} is mapped from {}", size, place.empty() ? "files" : place)};
    }
}

const char* places_of(MemoryKind kind) {
    switch (kind) {
        case MemoryKind::Allocator:
            return "the free memory that allocators keep";
        case MemoryKind::ThreadStacks:
            return "the stacks of threads";
        case MemoryKind::Runtime:
            return "the heaps of runtimes";
        case MemoryKind::Shared:
            return "pieces of shared memory";
        case MemoryKind::Kernel:
            return "what the kernel keeps for it";
        case MemoryKind::Mapping:
        case MemoryKind::Files:
            return "mappings outside the allocator";
        default:
            return "blocks of several sizes";
    }
}

Headline headline_of(const Finding& finding, std::size_t name_width) {
    if (!finding.facts) return {finding.description.value_or(finding.summary)};
    const std::string size = (finding.bytes_error ? "~" : "") + size_text(finding.bytes);
    if (finding.blocks) return headline_of_blocks(finding, size, name_width);
    switch (finding.facts->form) {
        case Form::Merged:
            return {fmt::format("{} is spread over {}", size, places_of(finding.kind))};
        case Form::UnreadableHeap:
            return {fmt::format("{} is in the {}", size, finding.place.value_or(""))};
        case Form::Copies:
            return {size + " is in its own copies of pages that it shared with a fork"};
        case Form::Charge:
            if (finding.kind == MemoryKind::Shared)
                return {size + " is shared memory that no process has open", "tmpfs files or System V segments"};
            return {fmt::format("The cgroup is charged {} for {}", size, finding.place.value_or(""))};
        default:
            return headline_of_place(finding, size);
    }
}

std::string caller_clause(const Frame& caller, const Finding& finding) {
    const bool has_name = !function_name(caller).empty();
    const std::string place = frame_place(caller);
    const StackRole role = finding.stack_role.value_or(StackRole::Allocated);
    return fmt::format(
        ", {}{} {} {}{}", finding.confidence == Confidence::Low ? "perhaps " : "", schema::name_of(role),
        role == StackRole::Caused || role == StackRole::Filled ? "by" : "in",
        has_name ? std::string(is_script(caller) ? function_name(caller) : qualified_name(function_name(caller)))
                 : frame_name(caller),
        has_name && !place.empty() ? " (" + place + ")" : "");
}

}  // namespace

std::string summary_of(const Snapshot& snapshot, const Finding& finding, std::size_t name_width) {
    const Frame* caller = caller_frame(snapshot, finding);
    return headline_of(finding, name_width).text(finding.growth_bytes_per_second.value_or(0)) +
           (caller != nullptr ? caller_clause(*caller, finding) : "");
}

void put_into_words(Snapshot& snapshot, const std::vector<std::string>& skip_frames) {
    std::optional<CallerIndex> callers;
    for (Process& process : snapshot.processes) {
        if (process.grounds) process.verdict_reason = verdict_reason_of(process);
        for (Finding& finding : process.findings) {
            if (finding.stack && !finding.stack->empty()) {
                if (!callers) callers.emplace(snapshot, skip_frames);
                finding.caller = callers->caller_position(finding);
            }
            if (process.verdict) finding.description = headline_of(finding, SIZE_MAX).text();
            finding.summary = summary_of(snapshot, finding);
            if (!finding.facts) continue;
            finding.evidence = evidence_of(finding);
            finding.advice = advice_of(finding);
        }
    }
}

}  // namespace heaptap
