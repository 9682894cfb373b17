#include "system/process/mappings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <unordered_set>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

/// Removes the next word from `line`, and the separators after it.
std::string_view take_word(std::string_view& line, char separator) {
    const std::string_view word = line.substr(0, line.find(separator));
    line.remove_prefix(std::min(line.find_first_not_of(separator, word.size()), line.size()));
    return word;
}

bool read_number(std::string_view word, int base, std::uint64_t& number) {
    const auto [end, error] = std::from_chars(word.begin(), word.end(), number, base);
    return error == std::errc{} && end == word.end();
}

std::optional<Mapping> parse_line(std::string_view line) {
    Mapping mapping;
    if (!read_number(take_word(line, '-'), 16, mapping.start)) return std::nullopt;
    if (!read_number(take_word(line, ' '), 16, mapping.end) || mapping.end <= mapping.start) return std::nullopt;
    const std::string_view permissions = take_word(line, ' ');
    if (!read_number(take_word(line, ' '), 16, mapping.file_offset)) return std::nullopt;
    take_word(line, ' ');  // the device
    if (!read_number(take_word(line, ' '), 10, mapping.inode)) return std::nullopt;
    mapping.executable = permissions.find('x') != std::string_view::npos;
    mapping.writable = permissions.find('w') != std::string_view::npos;
    mapping.readable = permissions.find('r') != std::string_view::npos;
    mapping.shared = permissions.find('s') != std::string_view::npos;
    mapping.path = without_deleted_mark(line);
    mapping.deleted = mapping.path.size() != line.size();
    return mapping;
}

}  // namespace

std::string without_deleted_mark(std::string_view path) {
    constexpr std::string_view kMark = " (deleted)";
    if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
    return std::string(path);
}

std::vector<Mapping> parse_mappings(std::string_view text) {
    std::vector<Mapping> mappings;
    for_each_part(text, '\n', [&](std::string_view line) {
        if (auto mapping = parse_line(line)) mappings.push_back(std::move(*mapping));
    });
    return mappings;
}

std::vector<SizedRange> parse_mapping_sizes(std::string_view text) {
    using Sizes = MappingSizes;
    static constexpr std::array<std::pair<std::string_view, std::uint64_t Sizes::*>, 10> kLabels{{
        {"Rss:", &Sizes::resident_bytes},
        {"Anonymous:", &Sizes::anonymous_bytes},
        {"Pss:", &Sizes::proportional_bytes},
        {"Swap:", &Sizes::swapped_bytes},
        {"Shared_Clean:", &Sizes::shared_bytes},
        {"Shared_Dirty:", &Sizes::shared_bytes},
        {"LazyFree:", &Sizes::lazy_free_bytes},
        {"AnonHugePages:", &Sizes::huge_bytes},
        {"Private_Hugetlb:", &Sizes::hugetlb_bytes},
        {"Shared_Hugetlb:", &Sizes::hugetlb_bytes},
    }};
    std::vector<SizedRange> ranges;
    for_each_part(text, '\n', [&](std::string_view line) {
        // Labels begin with a capital, and addresses never do.
        if (line.empty() || line[0] < 'A' || line[0] > 'Z') {
            if (const auto mapping = parse_line(line)) ranges.push_back({.start = mapping->start, .end = mapping->end});
            return;
        }
        if (ranges.empty() || line.ends_with(" 0 kB")) return;
        const auto known =
            std::ranges::find_if(kLabels, [&](const auto& label) { return line.starts_with(label.first); });
        if (known != kLabels.end())
            ranges.back().sizes.*known->second += parse_kibibytes(line, known->first).value_or(0);
    });
    for (SizedRange& range : ranges) range.sizes.resident_bytes += range.sizes.hugetlb_bytes;
    return ranges;
}

std::optional<std::vector<Mapping>> read_mappings(Pid thread) {
    constexpr std::size_t kLimit = 64 << 20;
    const auto text = read_file_start(proc_path(thread, "maps"), kLimit);
    return text ? std::optional(parse_mappings(*text)) : std::nullopt;
}

CodeSizes measure_code(const std::vector<Mapping>& mappings) {
    const auto on_disk = [](const Mapping& mapping) {
        return mapping.inode != 0 && !mapping.path.starts_with("/memfd:") && mapping.path != "/dev/zero";
    };
    CodeSizes sizes;
    std::unordered_set<std::string_view> images;
    for (const Mapping& mapping : mappings) {
        if (!mapping.executable) continue;
        if (on_disk(mapping)) {
            images.insert(mapping.path);
        } else if (!mapping.path.starts_with('[') || mapping.path.starts_with("[anon")) {
            sizes.jit_bytes += mapping.end - mapping.start;
        }
    }
    for (const Mapping& mapping : mappings) {
        if (images.contains(mapping.path)) sizes.image_bytes += mapping.end - mapping.start;
    }
    return sizes;
}

}  // namespace heaptap
