#include "trace/frames/process_runtimes.h"

#include "trace/frames/runtime_names.h"

namespace heaptap {
namespace {

// A JVM takes a few dozen milliseconds to start, but a program may load it long before it starts it.
constexpr Duration kFirstRetry = std::chrono::milliseconds(10);
constexpr Duration kMaxRetry = std::chrono::seconds(30);

/// Each runtime fills in only its own part of a layout, and leaves zeros in the rest.
void add_layout(runtime_layout& all, const runtime_layout& part) {
    const auto into = std::as_writable_bytes(std::span(&all, 1));
    std::ranges::transform(into, std::as_bytes(std::span(&part, 1)), into.begin(), std::bit_or());
}

}  // namespace

void ProcessRuntimes::inherit(const ProcessRuntimes& parent, Pid child) {
    found_ = parent.found_;
    for (const auto& [kind, found] : found_) open_names(kind, found.description, child);
}

void ProcessRuntimes::find_in(const CodeMap& map) {
    for (const auto& [end, region] : map.regions()) {
        if (!region.file || !region.file->module() || !region.file->handle()) continue;
        const FileHeader& header = region.file->module()->header();
        if (header.runtimes == 0) continue;
        // A mapping starts at a page boundary, which can be before the start of its segment.
        const auto code = std::ranges::find_if(header.segments, [first = region.file_offset](const Segment& segment) {
            return segment.executable && first < segment.file_offset + segment.size;
        });
        if (code == header.segments.end()) continue;
        const std::uint64_t bias = region.start - region.file_offset + code->file_offset - code->address;
        for (const Runtime* runtime : known_runtimes()) {
            if (runtime->frames != nullptr && (header.runtimes & RUNTIME_BIT(runtime->frames->kind)) != 0)
                found_.try_emplace(runtime->frames->kind, Found{region.file, bias});
        }
    }
}

bool ProcessRuntimes::try_to_describe(runtime_kind kind, Found& found, Pid thread, Errands& errands) {
    if (found.description.state != State::Starting || now() < found.next_try) return false;
    std::optional<RuntimeDescription> description;
    errands.run_unlocked(
        [&] { description = cache_.describe_runtime(thread, kind, found.file->handle(), found.bias); });
    found.next_try = now() + std::min(kMaxRetry, kFirstRetry * (1 << std::min(found.tries++ / 4, 16)));
    found.description = description.value_or(RuntimeDescription{});
    const std::uint32_t module = raw(found.file->module()->id());
    for (const AddressRange code : found.description.interpreter_code)
        found.interpreter_frames.push_back({make_frame(module, code.start), make_frame(module, code.end)});
    open_names(kind, found.description, thread);
    return found.description.state != State::Starting;
}

bool ProcessRuntimes::tend(Pid thread, Errands& errands) {
    // Compiled code and functions are eventually freed or moved, so look up their names without waiting for a snapshot.
    for (const auto& [kind, table] : names_.runtimes) {
        if (kind != appending_) table->request();
    }
    bool changed = false;
    for (auto& [kind, found] : found_) changed |= try_to_describe(kind, found, thread, errands);
    return changed;
}

void ProcessRuntimes::open_names(runtime_kind kind, const RuntimeDescription& description, Pid thread) {
    if (description.state != State::Readable) return;
    if (const FrameReader& reader = frame_reader(kind); reader.copied_code != nullptr) {
        appending_ = kind;
        names_.runtimes[kind] = copied_ = cache_.make_names<CopiedNames>(reader, description);
    } else {
        names_.runtimes[kind] = cache_.make_names<RuntimeNames>(thread, kind, description);
    }
}

std::optional<RuntimeWalk> ProcessRuntimes::walk() const {
    RuntimeWalk walk{};
    for (const auto& [kind, found] : found_) {
        if (found.description.state != State::Readable) continue;
        walk.runtimes |= RUNTIME_BIT(kind);
        add_layout(walk.layout, found.description.layout);
    }
    return walk.runtimes != 0 ? std::optional(walk) : std::nullopt;
}

std::vector<std::string> ProcessRuntimes::notes() const {
    std::vector<std::string> notes;
    for (const auto& [kind, found] : found_) {
        if (found.description.state == State::Unreadable) notes.emplace_back(frame_reader(kind).note_if_unreadable);
    }
    return notes;
}

void ProcessRuntimes::add_code_piece(const Event& event) {
    if (copied_) copied_->add_code_piece(event);
}

std::vector<RawFrame> ProcessRuntimes::take_appended(RawStack& stack) {
    const auto first = std::ranges::find_if(stack.frames, [](RawFrame frame) {
        const FrameReader* reader = in_runtime(frame) ? frame_reader_of(generated_kind_of(frame)) : nullptr;
        return reader != nullptr && reader->merge != nullptr;
    });
    std::vector<RawFrame> appended(first, stack.frames.end());
    stack.frames.erase(first, stack.frames.end());
    return appended;
}

void ProcessRuntimes::merge(RawStack& stack, std::span<const RawFrame> appended, stack_end end) const {
    if (!copied_) return;
    stack.frames =
        frame_reader(appending_)
            .merge({stack.frames, appended, end != STACK_CONTINUES, found_.at(appending_).interpreter_frames});
    if (end != STACK_CONTINUES) stack.end = end;
    if (stack.frames.size() <= MAX_FRAMES) return;
    stack.frames.resize(MAX_FRAMES);
    if (end != STACK_BAD_INTERPRETER) stack.end = STACK_DEPTH_LIMIT;
}

}  // namespace heaptap
