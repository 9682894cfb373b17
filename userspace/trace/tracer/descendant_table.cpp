#include "trace/tracer/descendant_table.h"

#include <algorithm>

#include "trace/tracer/image_table.h"

namespace heaptap {

void DescendantTable::update(Instant time, std::span<const image_status> statuses) {
    constexpr std::size_t kMaxCommandBytes = 256;
    for (const image_status& status : statuses) {
        const auto pid = static_cast<Pid>(status.identity.pid);
        if (status.image != 0 || is_own_process(pid, static_cast<Pid>(status.identity.parent_pid))) continue;
        const Bytes rss = status.rss.anonymous + status.rss.file + status.rss.shared;
        const std::pair<Pid, std::uint64_t> key(pid, status.identity.process_start);
        if (!watched_.contains(key)) {
            if (watched_.size() == kMaxWatched) continue;
            auto words = proc_.cmdline(static_cast<Pid>(status.identity.live_thread), kMaxCommandBytes);
            watched_.emplace(key, Watched{.facts = {.pid = pid, .cmdline = std::move(words)},
                                          .first_rss = rss,
                                          .clock = {time, scan_interval_}});
        }
        Watched& each = watched_.at(key);
        each.ancestor = ImageId{status.ancestor};
        each.seen = time;
        for (; each.clock.due(time); each.clock.tick()) each.trend.record(each.clock, static_cast<double>(rss));
        each.facts.comm = comm_of(status.identity);
        each.facts.rss_bytes = rss;
        each.facts.rss_change_bytes = static_cast<std::int64_t>(rss - each.first_rss);
    }
    std::erase_if(watched_, [&](const auto& item) { return item.second.seen != time; });
}

std::vector<Descendant> DescendantTable::below(ImageId ancestor) const {
    std::vector<Descendant> found;
    for (const auto& [key, each] : watched_) {
        if (each.ancestor != ancestor) continue;
        found.emplace_back(each.facts).rss_growth_bytes_per_second = each.trend.growth(each.clock);
    }
    std::ranges::stable_sort(found, std::greater(), &Descendant::rss_change_bytes);
    found.resize(std::min(found.size(), kMaxDescendantsListed));
    return found;
}

}  // namespace heaptap
