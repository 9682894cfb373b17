// The offsets are those of CPython's headers: Include/internal/pycore_{runtime,interp,frame}.h and cpython/code.h.
#include "binary/unwind/call_frames.h"
#include "binary/unwind/frame_rules.h"
#include "heap/runtimes/python/python.h"
#include "system/arch/instruction.h"

namespace heaptap::python {
namespace {

constexpr int kFirstWithDebugOffsets = 13;

/// Py_Version came with 3.11. 3.10 and 3.9 are recognised by a function that each added.
int minor_version(const DefinedSymbols& symbols) {
    if (const auto version = symbols.value_of<std::uint32_t>("Py_Version"))
        return *version >> 24U == 3 ? static_cast<int>(*version >> 16U & 0xffU) : 0;
    if (symbols.find("PyIter_Send")) return 10;
    return symbols.find("PyCMethod_New") ? 9 : 0;
}

std::optional<python_layout> fixed_layout(int minor) {
    python_layout layout{.interpreters = 32,
                         .first_thread = 8,
                         .next_thread = 8,
                         .thread_id = 176,
                         .current_frame = 24,
                         .previous_frame = 24,
                         .code = 32,
                         .position = 104,
                         .name = 112,
                         .file = 104,
                         .lines = 120,
                         .first_line = 40,
                         .object_header_bytes = 16,
                         .ascii_header_bytes = 48,
                         .string_kind_shift = 2};
    if (minor == 10) layout.position = 96;
    if (minor <= 10) return minor >= 9 ? std::optional(layout) : std::nullopt;

    const auto by_version = [minor](std::uint16_t in_11, std::uint16_t in_12) { return minor == 11 ? in_11 : in_12; };
    layout.interpreters = 40;
    layout.first_thread = by_version(16, 72);
    layout.thread_id = by_version(152, 136);
    layout.current_frame = 56;
    layout.has_c_frame = 1;
    layout.frame_in_c_frame = by_version(8, 0);
    layout.previous_frame = by_version(48, 8);
    layout.code = by_version(32, 0);
    layout.position = 56;
    layout.entry_byte = by_version(68, 70);
    layout.least_entry_value = by_version(1, 3);
    layout.entry_is_shim = by_version(0, 1);
    layout.name = 128;
    layout.file = 112;
    layout.lines = 136;
    layout.first_line = by_version(72, 68);
    layout.bytecode = by_version(184, 192);
    layout.ascii_header_bytes = by_version(48, 40);
    return layout;
}

/// _PyRuntime begins with a table of offsets, _Py_DebugOffsets, whose own sections move with each minor version.
std::optional<python_layout> declared_layout(ByteSpan table, int minor) {
    struct Sections {
        std::uint64_t thread, thread_id, frame, code, string;
    };
    constexpr std::array<Sections, 3> kSections{
        {{152, 192, 224, 272, 536}, {176, 216, 248, 312, 616}, {176, 240, 312, 376, 712}}};
    const std::size_t index = minor - kFirstWithDebugOffsets;
    if (index >= kSections.size() || !std::ranges::equal(ByteReader(table).take(8), std::string_view("xdebugpy")))
        return std::nullopt;
    const Sections& in = kSections.at(index);
    const auto at = [&](std::uint64_t offset) {
        ByteReader reader(table);
        reader.take(offset);
        return reader.read<std::uint16_t>();
    };
    const bool is_free_threaded = at(16) != 0;
    const bool has_copies = is_free_threaded && minor >= 14;
    return python_layout{.interpreters = at(40),
                         .next_interpreter = at(64),
                         .first_thread = at(72),
                         .next_thread = at(in.thread + 16),
                         .thread_id = at(in.thread_id),
                         .current_frame = at(in.thread + 32),
                         .previous_frame = at(in.frame + 8),
                         .code = at(in.frame + 16),
                         .position = at(in.frame + 24),
                         .entry_byte = at(in.frame + 40),
                         .least_entry_value = 3,
                         .entry_is_shim = 1,
                         .name = at(in.code + 24),
                         .file = at(in.code + 8),
                         .lines = at(in.code + 32),
                         .first_line = at(in.code + 40),
                         .bytecode = at(in.code + 72),
                         .bytecode_copies = has_copies ? at(in.code + 80) : std::uint16_t{0},
                         .copy_index = has_copies ? at(in.frame + 56) : std::uint16_t{0},
                         .object_header_bytes = at(in.string + 16),
                         .ascii_header_bytes = at(in.string + 24),
                         .string_kind_shift = static_cast<std::uint8_t>(is_free_threaded && minor >= 14 ? 8 : 2)};
}

/// A function, and the cold parts that the compiler split off, which a stripped file does not name. The function jumps
/// to them, and unlike the target of a tail call, they begin with its frame in place.
std::vector<AddressRange> with_fragments(const ElfFile& file, AddressRange function) {
    constexpr std::size_t kMaxFragments = 8;
    const CallFrames frames(file);
    std::vector<AddressRange> parts{function};
    const ByteSpan code = file.loaded_bytes(function.start, function.end - function.start);
    for (std::size_t at = 0; at < code.size() && parts.size() < kMaxFragments;) {
        const auto instruction = decode_instruction(code.subspan(at), function.start + at);
        at += instruction ? instruction->length : 1;
        if (!instruction || !instruction->target || instruction->flow == Instruction::Flow::Call) continue;
        const std::uint64_t target = *instruction->target;
        const FrameDescription* part = find_containing(frames.descriptions(), target);
        if (part == nullptr || std::ranges::any_of(parts, [&](AddressRange known) { return known.contains(target); }))
            continue;
        FrameInterpreter rules(frames.commons()[part->common]);
        rules.start(part->instructions);
        const unwind_rule first = rules.next().rule;
        if (target != part->start || rule_kind_of(first) != RULE_SP || rule_cfa_offset(first) > kCallPushes)
            parts.push_back(*part);
    }
    return parts;
}

}  // namespace

RuntimeDescription describe(const LoadedRuntime& runtime) {
    constexpr std::uint64_t kMaxTableBytes = 4096;
    const DefinedSymbols symbols(runtime.file);
    const auto state = symbols.find("_PyRuntime");
    const auto code_type = symbols.find("PyCode_Type");
    const auto interpreter = symbols.find(kFrames.mark);
    if (!state || !code_type || !interpreter) return {};
    const int minor = minor_version(symbols);
    auto layout = minor < kFirstWithDebugOffsets
                      ? fixed_layout(minor)
                      : declared_layout(runtime.file.loaded_bytes(state->st_value, kMaxTableBytes), minor);
    if (!layout) return {};
    layout->minor_version = minor;
    layout->interpreters += runtime.bias + state->st_value;
    layout->code_type = runtime.bias + code_type->st_value;
    layout->frame_bytes =
        std::max({layout->previous_frame + 8, layout->position + 8, layout->entry_byte + 1, layout->copy_index + 4});
    layout->code_bytes = layout->lines + 8;

    RuntimeDescription description{.state = RuntimeDescription::State::Readable, .layout = {.python = *layout}};
    for (const AddressRange part : with_fragments(runtime.file, range_of(*interpreter))) {
        if (const Elf64_Phdr* segment = runtime.file.segment_at(part.start, PF_X)) {
            const std::uint64_t shift = segment->p_offset - segment->p_vaddr;
            description.interpreter_code.push_back({part.start + shift, part.end + shift});
        }
    }
    return description;
}

}  // namespace heaptap::python
