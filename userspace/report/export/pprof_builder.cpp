#include "report/export/pprof_builder.h"

#include <fmt/core.h>

#include <protozero/pbf_writer.hpp>

#include "base/gzip.h"
#include "base/text.h"
#include "callers/frame_names.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

using protozero::pbf_writer;

// Field numbers. Every integer is a non-negative varint, except a sample's values.
namespace profile {
enum : std::uint32_t { kSampleType = 1, kSample, kMapping, kLocation, kFunction, kStringTable };
enum : std::uint32_t { kTimeNanos = 9, kPeriodType = 11, kPeriod, kComment, kDefaultSampleType };
}  // namespace profile
namespace sample {
enum : std::uint32_t { kLocationId = 1, kValue, kLabel };
}
constexpr std::uint32_t kLocationLine = 4;

constexpr std::size_t kMaxComments = 100;
constexpr std::uint64_t kMappingBytes = std::uint64_t{1} << 32U;

/// Most messages of a profile are integers in fields 1, 2, 3 and so on.
std::string message_of(std::initializer_list<std::uint64_t> fields) {
    std::string encoded;
    pbf_writer writer(encoded);
    std::uint32_t number = 1;
    for (const std::uint64_t value : fields) {
        if (value != 0) writer.add_uint64(number, value);
        number++;
    }
    return encoded;
}

/// FNV-1a, since std::hash may change between builds of heaptap.
std::uint32_t stable_hash(std::string_view text) {
    std::uint32_t hash = 2166136261U;
    for (const unsigned char byte : text) hash = (hash ^ byte) * 16777619U;
    return hash;
}

std::uint64_t pair_key(std::uint64_t first, std::uint64_t second) { return first << 32U | second; }

}  // namespace

PprofBuilder::PprofBuilder(const Snapshot& snapshot, const std::vector<SampleType>& types, std::size_t default_type)
    : snapshot_(&snapshot), plain_locations_(snapshot.frames.size()) {
    strings_.add("");
    for (const SampleType& type : types) add_value_type(profile::kSampleType, type);
    add_value_type(profile::kPeriodType, {"space", "bytes"});
    pbf_writer writer(encoded_);
    writer.add_int64(profile::kPeriod, 1);  // the values are already scaled
    writer.add_int64(profile::kTimeNanos, Duration(snapshot.time.time_since_epoch()).count());
    writer.add_int64(profile::kDefaultSampleType, string_number(types.at(default_type).name));
}

void PprofBuilder::add_comment(std::string_view text) {
    if (++comments_ <= kMaxComments) pbf_writer(encoded_).add_int64(profile::kComment, strings_.add(text));
}

void PprofBuilder::begin_process(const Process& process) {
    labels_.clear();
    const auto label = [&](std::string_view key, std::string_view value) {
        if (value.empty()) return;
        pbf_writer(labels_).add_message(sample::kLabel, message_of({string_number(key), string_number(value)}));
    };
    label("pid", std::to_string(raw(process.pid)));
    label("comm", process.comm);
    label("unit", process.unit);
    label("container", process.container);
    if (process.image_id) label("image", std::to_string(raw(*process.image_id)));
    // A restarted trace gets a new label, so that it does not look like falling counts.
    if (process.heap && process.heap->trace_id) label("trace", std::to_string(raw(*process.heap->trace_id)));
}

void PprofBuilder::add_sample(const Stack& stack, std::initializer_list<std::int64_t> values) {
    std::vector<Id> ids;
    ids.reserve(stack.size());
    for (std::size_t first = 0, last = 0; last < stack.size(); last++) {
        if (snapshot_->frame(stack[last]).inlined && last + 1 < stack.size()) continue;
        ids.push_back(location(std::span(stack).subspan(first, last + 1 - first)));
        first = last + 1;
    }
    if (ids.empty()) {
        const Frame stand_in{.function = std::string(kNoStack)};
        if (no_stack_location_ == 0) no_stack_location_ = add_location({&stand_in});
        ids.push_back(no_stack_location_);
    }
    std::string message;
    pbf_writer(message).add_packed_uint64(sample::kLocationId, ids.begin(), ids.end());
    pbf_writer(message).add_packed_int64(sample::kValue, values.begin(), values.end());
    pbf_writer(encoded_).add_message(profile::kSample, message + labels_);
}

std::string PprofBuilder::finish() && {
    pbf_writer writer(encoded_);
    if (comments_ > kMaxComments) {
        const std::string rest = fmt::format("... and {}", counted(comments_ - kMaxComments, "more remark"));
        writer.add_int64(profile::kComment, strings_.add(rest));
    }
    for (std::size_t number = 0; number < strings_.size(); number++) {
        writer.add_string(profile::kStringTable, strings_[number].data(), strings_[number].size());
    }
    return gzip(encoded_);
}

std::uint32_t PprofBuilder::string_number(std::string_view text) { return strings_.add(printable(text)); }

void PprofBuilder::add_value_type(std::uint32_t field, const SampleType& type) {
    pbf_writer(encoded_).add_message(field, message_of({string_number(type.name), string_number(type.unit)}));
}

PprofBuilder::Id PprofBuilder::location(std::span<const FrameId> frames) {
    Id& id =
        frames.size() == 1 ? plain_locations_[raw(frames[0])] : inlined_locations_[Stack(frames.begin(), frames.end())];
    if (id != 0) return id;
    std::vector<const Frame*> lines;
    for (const FrameId frame : frames) lines.push_back(&snapshot_->frame(frame));
    return id = add_location(lines);
}

PprofBuilder::Id PprofBuilder::add_location(const std::vector<const Frame*>& frames) {
    const Frame& outermost = *frames.back();
    const Mapping& module = mapping(outermost);
    const bool has_offset = outermost.offset && *outermost.offset < kMappingBytes;
    const std::uint64_t offset =
        has_offset ? *outermost.offset : stable_hash(frame_name(outermost) + frame_place(outermost));
    std::string message = message_of({++locations_, module.id, module.start + offset});
    for (const Frame* frame : frames) {
        pbf_writer(message).add_message(kLocationLine, message_of({function(*frame), frame->line.value_or(0)}));
    }
    pbf_writer(encoded_).add_message(profile::kLocation, message);
    return locations_;
}

PprofBuilder::Id PprofBuilder::function(const Frame& frame) {
    const std::uint32_t name = string_number(frame_name(frame));
    const std::uint32_t file = string_number(frame.file.value_or(""));
    const auto [entry, is_new] = functions_.try_emplace(pair_key(name, file), functions_.size() + 1);
    constexpr std::uint64_t kNoSystemName = 0;
    if (is_new)
        pbf_writer(encoded_).add_message(profile::kFunction, message_of({entry->second, name, kNoSystemName, file}));
    return entry->second;
}

/// Collectors identify frames by address alone, so each module gets a stable fake base from its path and build id.
const PprofBuilder::Mapping& PprofBuilder::mapping(const Frame& frame) {
    const std::uint32_t path = string_number(frame.module.value_or(""));
    const std::uint32_t build_id = string_number(frame.build_id.value_or(""));
    const auto [entry, is_new] = mappings_.try_emplace(pair_key(path, build_id));
    Mapping& module = entry->second;
    if (!is_new) return module;
    module = {mappings_.size(),
              (stable_hash(std::string(strings_[path]).append(strings_[build_id])) / 4 + 1) * kMappingBytes};
    constexpr std::uint64_t kFileOffset = 0;
    constexpr std::uint64_t kHas = 1;  // has functions, files, lines and inlined frames: pprof must not symbolise
    pbf_writer(encoded_).add_message(
        profile::kMapping, message_of({module.id, module.start, module.start + kMappingBytes, kFileOffset, path,
                                       build_id, kHas, kHas, kHas, kHas}));
    return module;
}

}  // namespace heaptap
