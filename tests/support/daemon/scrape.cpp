#include "support/daemon/scrape.h"

#include <algorithm>

#include "base/error.h"
#include "system/process/proc_files.h"

namespace heaptap::test {

Scrape::Scrape(std::string_view text) {
    for_each_part(text, '\n', [this](std::string_view line) {
        if (!line.starts_with('#')) add(line);
    });
}

void Scrape::add(std::string_view line) {
    std::size_t at = line.find_first_of("{ ");
    SeriesValues& series = metrics_[std::string(line.substr(0, at))];
    LabelSet labels;
    while (line.at(at) == '{' || line.at(at) == ',') {
        const std::size_t equals = line.find("=\"", at);
        std::string& value = labels[std::string(line.substr(at + 1, equals - at - 1))];
        for (at = equals + 2; line.at(at) != '"'; at++) {
            const bool escaped = line[at] == '\\';
            at += escaped;
            value += escaped && line.at(at) == 'n' ? '\n' : line.at(at);
        }
        at++;
    }
    if (!series.emplace(labels, std::stod(std::string(line.substr(at + 1)))).second) {
        throw Error("this series appears twice: {}", line);
    }
}

SeriesValues Scrape::find(const std::string& metric, const LabelSet& labels) const {
    SeriesValues found = metrics_.contains(metric) ? metrics_.at(metric) : SeriesValues();
    std::erase_if(found, [&](const auto& series) { return !std::ranges::includes(series.first, labels); });
    return found;
}

double Scrape::sum(const std::string& metric, const LabelSet& labels) const {
    double total = 0;
    for (const auto& series : find(metric, labels)) total += series.second;
    return total;
}

double Scrape::one(const std::string& metric, const LabelSet& labels) const {
    const SeriesValues found = find(metric, labels);
    if (found.size() != 1) throw Error("{} series of {} match, not one", found.size(), metric);
    return found.begin()->second;
}

}  // namespace heaptap::test
