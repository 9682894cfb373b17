#include "binary/symbols/address_names.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <map>

#include "base/bytes.h"
#include "base/fd.h"

namespace heaptap {
namespace {

// A larger perf map gives no names, and a longer line is skipped.
constexpr std::uint64_t kMaxFileBytes = 256 * kMebibyte;
constexpr std::size_t kMaxLineLength = 4096;
constexpr std::size_t kChunkBytes = std::size_t{64} * 1024;
constexpr std::size_t kMaxRenamings = 10'000'000;
constexpr std::uint64_t kMaxKernelFunctionBytes = std::uint64_t{128} * 1024;

// Skips long lines, and a last line that is still being written. Returns false if the file was not read to its end.
template <typename Visit>
bool for_each_line(int file, Visit visit) {
    std::string chunk(kChunkBytes, '\0');
    std::string line;
    for (std::uint64_t total = 0; total <= kMaxFileBytes;) {
        const ssize_t count = read(file, chunk.data(), chunk.size());
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return count == 0;
        total += static_cast<std::uint64_t>(count);
        for (std::string_view rest(chunk.data(), static_cast<std::size_t>(count)); !rest.empty();) {
            const std::size_t end = rest.find('\n');
            if (line.size() <= kMaxLineLength) line.append(rest.substr(0, end));
            if (end == std::string_view::npos) break;
            if (line.ends_with('\r')) line.pop_back();
            if (line.size() <= kMaxLineLength) visit(std::string_view(line));
            line.clear();
            rest.remove_prefix(end + 1);
        }
    }
    return false;
}

// Removes a hexadecimal number and the spaces after it.
std::optional<std::uint64_t> take_number(std::string_view& text) {
    if (text.starts_with("0x")) text.remove_prefix(2);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    if (error != std::errc() || !text.starts_with(' ')) return std::nullopt;
    text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
    return value;
}

struct Candidate {
    std::uint64_t start = 0;
    std::optional<std::string> name;
};
using Candidates = std::map<std::uint64_t, Candidate>;  // by the address asked about

Candidates no_candidates(std::span<const std::uint64_t> addresses) {
    Candidates candidates;
    for (const std::uint64_t address : addresses) candidates.try_emplace(address);
    return candidates;
}

AddressNames names_in_order(const Candidates& candidates, std::span<const std::uint64_t> addresses) {
    AddressNames names;
    names.reserve(addresses.size());
    for (const std::uint64_t address : addresses) names.push_back(candidates.at(address).name);
    return names;
}

}  // namespace

AddressNames name_from_perf_map(int file, std::span<const std::uint64_t> addresses) {
    Candidates candidates = no_candidates(addresses);
    std::size_t renamings = 0;
    const bool whole = for_each_line(file, [&](std::string_view line) {
        const auto start = take_number(line);
        const auto size = take_number(line);
        if (!start || !size || line.empty()) return;
        auto covered = candidates.lower_bound(*start);
        for (; covered != candidates.end() && covered->first - *start < *size && renamings < kMaxRenamings; ++covered) {
            covered->second.name = line;
            ++renamings;
        }
    });
    // After a partial read, return no names: an unread entry may have replaced the code.
    return whole && renamings < kMaxRenamings ? names_in_order(candidates, addresses) : AddressNames(addresses.size());
}

// The symbols have no sizes and are not fully sorted. Each is a candidate for the first queried address at or after it.
AddressNames name_from_kallsyms(int file, std::span<const std::uint64_t> addresses) {
    Candidates candidates = no_candidates(addresses);
    for_each_line(file, [&](std::string_view line) {
        const auto start = take_number(line);
        if (!start || line.size() < 3) return;
        const auto next = candidates.lower_bound(*start);
        if (next == candidates.end() || *start == 0 || *start < next->second.start) return;
        const bool is_code = std::string_view("tTwW").find(line[0]) != std::string_view::npos;
        const std::string_view name = line.substr(2, line.find('\t', 2) - 2);  // a module's name may follow
        if (*start > next->second.start) next->second = {*start, std::nullopt};
        if (is_code && !next->second.name) next->second.name = name;
    });
    Candidate nearest;
    for (auto& [address, candidate] : candidates) {
        if (candidate.start != 0) nearest = candidate;
        candidate = address - nearest.start < kMaxKernelFunctionBytes ? nearest : Candidate{};
    }
    return names_in_order(candidates, addresses);
}

AddressNames name_kernel_addresses(std::span<const std::uint64_t> addresses) {
    const Fd file(addresses.empty() ? -1 : open("/proc/kallsyms", O_RDONLY | O_CLOEXEC));
    return file ? name_from_kallsyms(file.get(), addresses) : AddressNames(addresses.size());
}

}  // namespace heaptap
