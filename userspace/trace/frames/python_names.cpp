#include "trace/frames/python_names.h"

#include "heap/runtimes/python/line_table.h"
#include "heap/runtimes/text.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kBytesPerCode = 192;

std::uint64_t code_id(RawFrame frame) { return (frame & GENERATED_VALUE_MASK) >> PYTHON_CODE_SHIFT; }

}  // namespace

PythonNames::PythonNames(int minor_version, std::shared_ptr<NameQueue> queue, const FileMemory& memory)
    : NameTable("[python]", std::move(queue), memory.jit_names),
      minor_version_(minor_version),
      code_memory_(memory.jit_names) {}

void PythonNames::add_code_piece(const Event& event) {
    const auto piece = event.as<code_piece_event>();
    const ByteBuffer bytes = event.tail<code_piece_event, std::uint8_t>(piece.bytes);
    const auto held = lock();
    auto found = codes_.find(piece.code);
    // One that is sent again has not changed.
    if (found != codes_.end() && piece.part == CODE_NAME) found->second.is_whole |= !found->second.lines.empty();
    if (found == codes_.end() ? piece.part != CODE_NAME : found->second.is_whole) return;
    if (!code_memory_.take(bytes.size() + (found == codes_.end() ? kBytesPerCode : 0)))
        return add_note("Some Python frames have no names: the memory that heaptap keeps for code objects was full.");
    Code& code = codes_[piece.code];
    code.first_line = piece.first_line;
    if (piece.part == CODE_LINES) {
        code.lines.insert(code.lines.end(), bytes.begin(), bytes.end());
    } else {
        (piece.part == CODE_NAME ? code.name : code.file) = from_wide_text(bytes, piece.character_bytes);
    }
}

NameTable::Lookup PythonNames::look_up(FileInspector& /*inspector*/, std::span<const std::uint64_t> frames) {
    const auto held = lock();
    Lookup lookup;
    for (const RawFrame frame : frames) {
        SourceLocation& location = lookup.locations.emplace_back();
        const auto found = codes_.find(code_id(frame));
        if (found == codes_.end()) continue;
        const Code& code = found->second;
        const std::uint32_t position = frame % PYTHON_ENTRY_MARK;
        const bool has_begun = position != PYTHON_ENTRY_MARK - 1;
        location.frames = {{.function = code.name,
                            .file = code.file,
                            .line = has_begun ? python::line_at(code.lines, minor_version_, code.first_line, position)
                                              : std::nullopt}};
    }
    return lookup;
}

void PythonNames::release_files() {
    codes_ = {};
    code_memory_.give_back();
}

std::vector<RawFrame> take_python_frames(RawStack& stack) {
    const auto first = std::ranges::find_if(
        stack.frames, [](RawFrame frame) { return in_runtime(frame) && generated_kind_of(frame) == CODE_PYTHON; });
    std::vector<RawFrame> frames(first, stack.frames.end());
    stack.frames.erase(first, stack.frames.end());
    return frames;
}

void merge_python_frames(RawStack& stack, std::span<const RawFrame> frames, stack_end end,
                         std::span<const AddressRange> interpreter) {
    std::vector<RawFrame> merged;
    // Returns whether that was all of one call.
    const auto take_call = [&] {
        while (!frames.empty()) {
            const RawFrame frame = frames.front();
            frames = frames.subspan(1);
            if (code_id(frame) != 0) merged.push_back(frame & ~RawFrame{PYTHON_ENTRY_MARK});
            if ((frame & PYTHON_ENTRY_MARK) != 0) return true;
        }
        return false;
    };
    for (const RawFrame native : stack.frames) {
        const std::size_t before = merged.size();
        const bool interprets =
            std::ranges::any_of(interpreter, [&](AddressRange code) { return code.contains(native); });
        const bool is_cut = interprets && !take_call() && end != STACK_CONTINUES;
        if (merged.size() == before) merged.push_back(native);
        if (is_cut) break;
    }
    while (take_call()) continue;  // those beyond the end of the native walk
    if (end != STACK_CONTINUES) stack.end = end;
    if (merged.size() > MAX_FRAMES) {
        merged.resize(MAX_FRAMES);
        if (end != STACK_BAD_INTERPRETER) stack.end = STACK_DEPTH_LIMIT;
    }
    stack.frames = std::move(merged);
}

}  // namespace heaptap
