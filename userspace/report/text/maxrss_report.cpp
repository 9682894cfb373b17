#include "report/text/maxrss_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "report/text/text_table.h"
#include "report/words/remarks.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kImagesShown = 30;
constexpr std::size_t kRowCommandWidth = 60;

/// The kernel batches its RSS counters, so smaller differences mean nothing.
bool getrusage_differs(const Process& process) {
    constexpr Bytes kNoise = Bytes{1} << 20U;
    if (!process.max_rss_bytes || !process.getrusage_max_rss_bytes) return false;
    const auto [low, high] = std::minmax(*process.max_rss_bytes, *process.getrusage_max_rss_bytes);
    return high - low > std::max(kNoise, low / 50);
}

std::string left_out(const std::vector<const Process*>& rest) {
    const auto unmeasured = std::ranges::count_if(rest, [](const Process* process) { return !process->max_rss_bytes; });
    std::string text = fmt::format("... and {}", counted(rest.size(), "more program"));
    if (const auto largest = rest.front()->max_rss_bytes) text += fmt::format(", of at most {}", size_text(largest));
    if (unmeasured > 0) text += fmt::format(", {} not measured", unmeasured);
    return text + "; --output FILE saves all.\n";
}

}  // namespace

std::string maxrss_report(const Snapshot& snapshot) {
    std::vector<const Process*> images;
    for (const Process& process : snapshot.processes) images.push_back(&process);
    std::ranges::stable_sort(images, std::greater(), &Process::max_rss_bytes);
    const std::vector<const Process*> rest(images.begin() + std::min<std::ptrdiff_t>(kImagesShown, std::ssize(images)),
                                           images.end());
    images.resize(images.size() - rest.size());

    const bool any_differs =
        std::ranges::any_of(images, [](const Process* image) { return getrusage_differs(*image); });
    TextTable table{TextTable::kRight, TextTable::kRight, TextTable::kRight, TextTable::kLeft, TextTable::kLeft};
    table.add({"MAX RSS", any_differs ? "GETRUSAGE" : "", "PID", "STATE", "COMMAND"});
    for (const Process* image : images) {
        std::vector<std::string> notes;
        for (const std::string& note : image->notes) notes.push_back(printable(note));
        table.add({size_text(image->max_rss_bytes),
                   getrusage_differs(*image) ? size_text(image->getrusage_max_rss_bytes) : "",
                   std::to_string(raw(image->pid)), state_text(*image),
                   (image->forked ? "[fork] " : "") + command_text(*image, kRowCommandWidth)},
                  notes);
    }

    std::string text = images.empty() ? "No process was recorded.\n" : table.text("");
    if (!rest.empty()) text += left_out(rest);
    if (any_differs)
        text += "GETRUSAGE is what getrusage and time(1) claim: it includes the process's memory before exec.\n";
    if (std::ranges::any_of(images, &Process::forked)) {
        text += "[fork] is a copy of its parent, and counts the pages that they share.\n";
    }
    for (const std::string& remark : snapshot_remarks(snapshot)) text += remark + '\n';
    return text;
}

}  // namespace heaptap
