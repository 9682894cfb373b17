#include "callers/summaries.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "callers/callers.h"
#include "callers/frame_names.h"

namespace heaptap {
namespace {

/// A description says how much there is, and after a colon what it is. The rate goes between the two.
std::string with_growth(std::string description, const Finding& finding) {
    if (finding.growth_bytes_per_second.value_or(0) <= 0) return description;
    const std::string size = format_bytes(static_cast<double>(finding.bytes));
    const bool has_holder = description.find(" holds " + size) != std::string::npos;
    return description.insert(std::min(description.find(": ", description.find(size)), description.size()),
                              fmt::format("{} {}/s", has_holder ? " and gains" : ", growing by",
                                          format_bytes(*finding.growth_bytes_per_second)));
}

std::string caller_clause(const Frame& caller, const Finding& finding) {
    const bool has_name = !function_name(caller).empty();
    const std::string place = frame_place(caller);
    const std::string role = finding.stack_role.value_or("allocated");
    return fmt::format(
        ", {}{} {} {}{}", finding.confidence == "low" ? "perhaps " : "", role,
        role == "caused" || role == "filled" ? "by" : "in",
        has_name ? std::string(is_script(caller) ? function_name(caller) : qualified_name(function_name(caller)))
                 : frame_name(caller),
        has_name && !place.empty() ? " (" + place + ")" : "");
}

}  // namespace

const Frame* caller_frame(const Snapshot& snapshot, const Finding& finding) {
    const std::size_t position = finding.caller.value_or(0);
    return finding.stack && position < finding.stack->size() ? &snapshot.frame((*finding.stack)[position]) : nullptr;
}

void complete_summaries(Snapshot& snapshot, const std::vector<std::string>& skip_frames) {
    std::optional<CallerIndex> index;
    for (Process& process : snapshot.processes) {
        if (!process.verdict) continue;
        for (Finding& finding : process.findings) {
            if (!finding.description) finding.description = finding.summary;
            finding.summary = with_growth(*finding.description, finding);
            if (!finding.stack || finding.stack->empty()) continue;
            if (!index) index.emplace(snapshot, skip_frames);
            finding.caller = index->caller_position(finding);
            finding.summary += caller_clause(*caller_frame(snapshot, finding), finding);
        }
    }
}

}  // namespace heaptap
