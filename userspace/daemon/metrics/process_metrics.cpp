#include "daemon/metrics/process_metrics.h"

#include <algorithm>
#include <array>

namespace heaptap {
namespace {

constexpr MetricName kResident{"heaptap_process_resident_bytes", "Resident memory (RSS)."};
constexpr MetricName kMaxResident{"heaptap_process_max_resident_bytes", "Highest RSS since the program was executed."};
constexpr MetricName kResidentPart{"heaptap_process_resident_part_bytes", "RSS by part: anonymous, file or shared."};
constexpr MetricName kResidentGrowth{"heaptap_process_resident_growth_bytes_per_second", "Recent slope of RSS."};

struct Column {
    const MetricName* metric;
    std::string_view part;
};
constexpr std::array<Column, 6> kColumns{{{&kResident},
                                          {&kMaxResident},
                                          {&kResidentGrowth},
                                          {&kResidentPart, "anonymous"},
                                          {&kResidentPart, "file"},
                                          {&kResidentPart, "shared"}}};
using Row = std::array<std::optional<double>, kColumns.size()>;

Row row_of(const Process& process) {
    const auto part = [&](Bytes RssParts::*field) {
        return process.rss_parts ? std::optional<double>(*process.rss_parts.*field) : std::nullopt;
    };
    return {process.rss_bytes,
            process.max_rss_bytes,
            process.rss_growth_bytes_per_second,
            part(&RssParts::anonymous_bytes),
            part(&RssParts::file_bytes),
            part(&RssParts::shared_bytes)};
}

void expose_row(const Group& group, std::string_view pid, const Row& row, Exposition& out) {
    for (std::size_t index = 0; index < row.size(); index++) {
        const Column& column = kColumns.at(index);
        if (!row.at(index)) continue;
        if (column.part.empty()) {
            out.add(*column.metric, *row.at(index), group, {{"pid", pid}});
        } else {
            out.add(*column.metric, *row.at(index), group, {{"pid", pid}, {"part", column.part}});
        }
    }
}

}  // namespace

void expose_processes(const Snapshot& snapshot, const MetricLimits& limits, Exposition& out) {
    std::vector<const Process*> running;
    for (const Process& process : snapshot.processes) {
        if (process.state == ProcessState::Running) running.push_back(&process);
    }
    std::ranges::sort(running, [](const Process* left, const Process* right) {
        return std::tie(right->rss_bytes, left->pid) < std::tie(left->rss_bytes, right->pid);
    });

    std::map<Group, Row> remainders;
    for (std::size_t rank = 0; rank < running.size(); rank++) {
        const Group group = Group::of(*running[rank]);
        const Row row = row_of(*running[rank]);
        if (rank < limits.processes) {
            expose_row(group, std::to_string(raw(running[rank]->pid)), row, out);
            continue;
        }
        const bool fits = remainders.size() < limits.groups || remainders.contains(group);
        Row& sum = remainders[fits ? group : Group::other()];
        for (std::size_t index = 0; index < row.size(); index++) {
            if (row.at(index)) sum.at(index) = sum.at(index).value_or(0) + *row.at(index);
        }
    }
    for (const auto& [group, sum] : remainders) expose_row(group, kOther, sum, out);
}

void GroupPeaks::note(const Group& group, Instant time, Bytes value) {
    const Group other = Group::other();
    if (peaks_.size() - peaks_.count(other) >= cap_ && !peaks_.contains(group)) {
        const auto rank = [&](const auto& entry) {
            return std::pair(entry.first == other, entry.second.highest(time));  // an expired one comes first
        };
        const auto smallest = std::ranges::min_element(peaks_, {}, rank);
        if (smallest == peaks_.end() || rank(*smallest) >= std::pair(false, std::optional(value))) {
            peaks_[other].note(time, value);
            return;
        }
        if (smallest->second.highest(time)) peaks_[other].merge(smallest->second);
        peaks_.erase(smallest);
    }
    peaks_[group].note(time, value);
}

void GroupPeaks::expose(const MetricName& metric, Instant time, Exposition& out) const {
    for (const auto& [group, peak] : peaks_) {
        if (const auto highest = peak.highest(time)) out.add(metric, static_cast<double>(*highest), group);
    }
}

}  // namespace heaptap
