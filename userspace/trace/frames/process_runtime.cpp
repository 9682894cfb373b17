#include "trace/frames/process_runtime.h"

#include "trace/frames/runtime_names.h"

namespace heaptap {
namespace {

// A JVM takes a few dozen milliseconds to start, but a program may load it long before it starts it.
constexpr Duration kFirstRetry = std::chrono::milliseconds(10);
constexpr Duration kLongestRetry = std::chrono::seconds(30);

}  // namespace

void ProcessRuntime::inherit(const ProcessRuntime& parent, Pid child) {
    found_ = parent.found_;
    if (walk()) open_names(child);
}

void ProcessRuntime::find_in(const CodeMap& map) {
    for (const auto& [end, region] : map.regions()) {
        if (found_) return;
        if (!region.file || !region.file->module() || !region.file->handle()) continue;
        const FileHeader& header = region.file->module()->header();
        // A mapping starts at a page, which can be before its segment does.
        const auto code = std::ranges::find_if(header.segments, [first = region.file_offset](const Segment& segment) {
            return segment.executable && first < segment.file_offset + segment.size;
        });
        if (header.runtime == RUNTIME_NONE || code == header.segments.end()) continue;
        found_ = {static_cast<runtime_kind>(header.runtime), region.file,
                  region.start - region.file_offset + code->file_offset - code->address};
    }
}

bool ProcessRuntime::tend(Pid thread, Errands& errands) {
    // Compiled code and functions are freed or moved in time, so their names cannot wait for a snapshot.
    if (names_.runtime && !python_) names_.runtime->request();
    if (!found_ || found_->description.state != State::Starting || now() < next_try_) return false;
    std::optional<RuntimeDescription> description;
    errands.run_unlocked(
        [&] { description = cache_.describe_runtime(thread, found_->kind, found_->file->handle(), found_->bias); });
    next_try_ = now() + std::min(kLongestRetry, kFirstRetry * (1 << std::min(tries_++ / 4, 16)));
    found_->description = description.value_or(RuntimeDescription{});
    const std::uint32_t module = raw(found_->file->module()->id());
    for (const AddressRange code : found_->description.interpreter_code)
        found_->interpreter_frames.push_back({make_frame(module, code.start), make_frame(module, code.end)});
    if (walk()) open_names(thread);
    return found_->description.state != State::Starting;
}

void ProcessRuntime::open_names(Pid thread) {
    const RuntimeDescription& description = found_->description;
    if (found_->kind == RUNTIME_PYTHON) {
        names_.runtime = python_ = cache_.make_names<PythonNames>(description.layout.python.minor_version);
    } else {
        names_.runtime = cache_.make_names<RuntimeNames>(thread, found_->kind, description);
    }
}

std::optional<RuntimeWalk> ProcessRuntime::walk() const {
    if (!found_ || found_->description.state != State::Readable) return std::nullopt;
    return RuntimeWalk{found_->kind, found_->description.layout};
}

std::optional<std::string> ProcessRuntime::note() const {
    if (!found_ || found_->description.state != State::Unreadable) return std::nullopt;
    return std::string(runtime_of_kind(found_->kind).note_if_unreadable);
}

void ProcessRuntime::add_code_piece(const Event& event) {
    if (python_) python_->add_code_piece(event);
}

void ProcessRuntime::merge(RawStack& stack, std::span<const RawFrame> python_frames, stack_end python_end) const {
    if (python_) merge_python_frames(stack, python_frames, python_end, found_->interpreter_frames);
}

}  // namespace heaptap
