#include "trace/files/file_facts.h"

#include <algorithm>
#include <bit>
#include <set>

namespace heaptap {
namespace {

// A file that exceeds these limits is refused.
constexpr std::size_t kMaxAnsweredSegments = 256;
constexpr std::size_t kMaxBuildIdDigits = 128;
constexpr std::size_t kMaxAnsweredText = std::size_t{16} * 1024;
constexpr std::size_t kMaxAnsweredFrames = 64;
constexpr std::size_t kMaxAnsweredNames = 1024;
constexpr std::size_t kMaxProbeName = 4096;
constexpr std::uint32_t kMaxStackGrowth = 2040;

bool is_short(const std::optional<std::string>& text) { return !text || text->size() <= kMaxAnsweredText; }

bool is_sound(const Probe& probe, const FileHeader& header) {
    const Segment* segment = header.segment_at(probe.file_offset);
    if (segment == nullptr || !segment->executable) return false;
    const auto is_register = [](std::optional<Register> place) { return !place || *place <= kLastRegister; };
    // A return probe overwrites the word at the stack pointer, which is the return address only until the stack grows.
    return probe.symbol.size() <= kMaxProbeName && probe.operation <= Operation::Exit && is_register(probe.pointer) &&
           is_register(probe.size) && is_register(probe.count) && probe.stack_growth % 8 == 0 &&
           probe.stack_growth <= (probe.return_probe ? 0 : kMaxStackGrowth);
}

bool are_short(const std::vector<std::string>& names) {
    return names.size() <= kMaxAnsweredNames &&
           std::ranges::all_of(names, [](const std::string& name) { return name.size() <= kMaxProbeName; });
}

bool is_sound(const ProbeSet& set, const FileHeader& header) {
    std::set<std::uint64_t> offsets;
    return set.probes.size() <= kMaxProbesInSet && are_short(set.left_out) &&
           std::ranges::all_of(set.probes, [&](const Probe& probe) {
               return is_sound(probe, header) && offsets.insert(probe.file_offset).second;
           });
}

bool has_sound_slow_path(const ProbePlan& plan, ReturnProbes return_probes, const FileHeader& header) {
    const ProbeSet& set = plan.slow_path(return_probes);
    return is_sound(set, header) && std::ranges::all_of(set.probes, [&](const Probe& probe) {
               const bool is_shared =
                   std::ranges::count(plan.choose(return_probes).probes, probe.file_offset, &Probe::file_offset) != 0;
               return (probe.operation == Operation::Allocate || probe.operation == Operation::Exit) &&
                      (!probe.return_probe || return_probes == ReturnProbes::Allowed) &&
                      (!is_shared || kPrefersReturnInstructions);
           });
}

bool are_sound(const std::vector<AddressRange>& ranges) {
    const auto is_empty = [](const AddressRange& range) { return range.start >= range.end; };
    const auto overlap = [](const AddressRange& first, const AddressRange& next) { return first.end > next.start; };
    return ranges.size() <= kMaxInnerRanges && std::ranges::none_of(ranges, is_empty) &&
           std::ranges::adjacent_find(ranges, overlap) == ranges.end();
}

bool is_sound(const ProbePlan& plan, const FileHeader& header) {
    // These sizes are used as divisors.
    const auto is_step = [](std::uint64_t size) {
        return size == 0 || (std::has_single_bit(size) && size <= kMebibyte);
    };
    return static_cast<std::size_t>(plan.kind) < known_allocators().size() &&
           are_short({plan.allocator, plan.build.prefix}) && is_step(plan.build.quantum) &&
           is_step(plan.build.page_bytes) && is_sound(plan.with_return_probes, header) &&
           is_sound(plan.without_return_probes, header) &&
           std::ranges::none_of(plan.without_return_probes.probes, &Probe::return_probe) &&
           has_sound_slow_path(plan, ReturnProbes::Allowed, header) &&
           has_sound_slow_path(plan, ReturnProbes::Forbidden, header) && are_sound(plan.inner_code);
}

}  // namespace

const Segment* FileHeader::segment_at(std::uint64_t file_offset) const {
    const auto found = std::ranges::find_if(segments, [&](const Segment& segment) {
        return file_offset >= segment.file_offset && file_offset - segment.file_offset < segment.size;
    });
    return found == segments.end() ? nullptr : &*found;
}

std::optional<std::uint64_t> FileHeader::address_of(std::uint64_t file_offset) const {
    const Segment* segment = segment_at(file_offset);
    return segment == nullptr ? std::nullopt : std::optional(segment->address + (file_offset - segment->file_offset));
}

bool is_sound(const FileHeader& header, std::uint64_t file_size) {
    const std::string build_id = header.build_id.value_or("");
    return is_short(header.refusal) && build_id.size() <= kMaxBuildIdDigits &&
           build_id.find_first_not_of("0123456789abcdef") == std::string::npos &&
           header.segments.size() <= kMaxAnsweredSegments &&
           std::ranges::all_of(header.segments, [&](const Segment& segment) {
               return segment.file_offset <= file_size && segment.size <= file_size - segment.file_offset;
           });
}

bool is_sound(const UnwindTable& table) {
    return std::ranges::adjacent_find(table, std::greater_equal(), &unwind_row::file_offset) == table.end();
}

bool is_sound(const FilePlan& plan, const FileHeader& header) {
    return plan.plans.size() <= known_allocators().size() && are_short(plan.hidden_allocators) &&
           are_short(plan.settings) &&
           std::ranges::all_of(plan.plans, [&](const ProbePlan& each) { return is_sound(each, header); });
}

// The offsets need no check: the BPF programs trust none of them, and only read.
bool is_sound(const RuntimeDescription& description) {
    constexpr std::size_t kMaxInterpreterParts = 16;
    return description.state <= RuntimeDescription::State::Unreadable &&
           description.interpreter_code.size() <= kMaxInterpreterParts;
}

bool is_sound(const SourceLocation& location) {
    return !location.frames.empty() && location.frames.size() <= kMaxAnsweredFrames &&
           std::ranges::all_of(location.frames, [](const SourceFrame& frame) {
               return is_short(frame.function) && is_short(frame.file);
           });
}

}  // namespace heaptap
