// Language runtimes whose frames heaptap can name. Each has a folder here, and a file in bpf/runtimes/.
#pragma once

#include <array>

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
    /// Where the file has the function that interprets, by file offset. Python's frames take the place of its calls.
    std::vector<AddressRange> interpreter_code;
    /// Offsets and constants that only naming needs, in an order of the runtime's own.
    std::array<std::int32_t, 32> fields{};
};

/// The file that holds a runtime, as a process has loaded it.
struct LoadedRuntime {
    const ElfFile& file;
    std::uint64_t bias;
    MemoryReader& memory;
};

struct Runtime {
    std::string_view mark;  // a symbol that only its file defines
    RuntimeDescription (*describe)(const LoadedRuntime&);
    /// Null if the BPF programs send the names. `frame` is one that they have identified.
    std::vector<SourceFrame> (*name)(const RuntimeDescription&, MemoryReader&, std::uint64_t frame);
    std::string_view note_if_unreadable;
};

/// Not for RUNTIME_NONE.
const Runtime& runtime_of_kind(runtime_kind kind);
runtime_kind find_runtime(const ElfFile& file);
constexpr runtime_kind kLastRuntime = RUNTIME_V8;

}  // namespace heaptap
