// How a runtime's frames are named. The runtime's file in bpf/runtimes/ walks them.
#pragma once

#include <array>
#include <functional>

#include "binary/elf/symbol_table.h"
#include "binary/symbols/symbolizer.h"
#include "bpf/core/abi.h"
#include "system/process/memory.h"

namespace heaptap {

/// How to walk and name the frames of one process.
struct RuntimeDescription {
    enum class State : std::uint8_t { Starting, Readable, Unreadable };

    State state = State::Unreadable;
    runtime_layout layout{};
    /// The file offsets of the interpreter function. Appended frames replace its native frames.
    std::vector<AddressRange> interpreter_code;
    /// Offsets and constants that only naming needs, in an order that each runtime defines.
    std::array<std::int32_t, 32> fields{};
};

/// The file that holds a runtime, as a process has loaded it.
struct LoadedRuntime {
    const ElfFile& file;
    std::uint64_t bias;
    MemoryReader& memory;
};

/// The code objects of an interpreter whose frames the BPF programs append to a stack, with copies of their names.
class CopiedCode {
  public:
    virtual ~CopiedCode() = default;

    /// `take` is called with the bytes of memory that the piece needs, and may refuse them.
    virtual void add(const code_piece_event& piece, ByteSpan bytes, const std::function<bool(std::uint64_t)>& take) = 0;
    /// Empty if the frame's code object has not been received.
    [[nodiscard]] virtual std::vector<SourceFrame> name(std::uint64_t frame) const = 0;
};

/// A stack's native frames, and those that the BPF programs have appended.
struct AppendedFrames {
    std::span<const std::uint64_t> native;
    std::span<const std::uint64_t> appended;
    bool are_cut_short = false;
    std::span<const AddressRange> interpreter;  // the code whose native frames run the appended ones
};

struct FrameReader {
    runtime_kind kind;
    generated_kind first_code;  // the kinds of its frames
    generated_kind last_code;
    std::string_view module;  // the module name shown for its frames
    std::string_view mark;    // a symbol that only the runtime's file defines
    RuntimeDescription (*describe)(const LoadedRuntime&);
    std::string_view note_if_unreadable;

    /// Names a frame by reading the process's memory. `frame` is one that the BPF programs have identified.
    std::vector<SourceFrame> (*name)(const RuntimeDescription&, MemoryReader&, std::uint64_t frame) = nullptr;
    // Instead of `name`, if the BPF programs copy the names and append the frames.
    std::unique_ptr<CopiedCode> (*copied_code)(const RuntimeDescription&) = nullptr;
    std::vector<std::uint64_t> (*merge)(const AppendedFrames&) = nullptr;
};

}  // namespace heaptap
