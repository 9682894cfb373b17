// All that heaptap knows about particular allocators.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "arch/x86_64/registers.h"

namespace heaptap {

enum class AllocatorKind : std::uint8_t { Glibc, Musl, Jemalloc, Tcmalloc, Mimalloc, Other };

enum class Operation : std::uint8_t {
    Allocate,      // returns a block of size * count bytes, or null
    AllocateInto,  // the same, but returns 0 and stores the block at `pointer`
    Reallocate,    // replaces the block `pointer` unless it returns null; null for size 0 means freed
    Resize,        // resizes `pointer` in place, and has succeeded if it returns at least size
    Free,          // frees the block `pointer`
    Exit,          // a `ret` instruction that may end a call begun at a probe without `return_probe`
};

/// What a function does, and the registers in which it takes its arguments.
struct Signature {
    Operation operation;
    std::optional<Register> pointer;
    std::optional<Register> size;
    std::optional<Register> count;
    bool may_throw = false;  // or runs a new-handler, which may switch stacks: no place for a return probe

    bool operator==(const Signature&) const = default;
};

struct EntryPoints {
    Signature signature;
    std::vector<std::string_view> names;
};

struct Allocator {
    AllocatorKind kind;
    std::string_view name;
    /// Put before every name below, and before the standard ones. Each is tried in turn.
    std::vector<std::string_view> prefixes;
    /// Functions, any one of which shows that a file holds this allocator.
    std::vector<std::string_view> markers;
    /// Entry points that reach no other allocating one, however deep the calls go.
    std::vector<std::string_view> leaves;
    /// Beyond the standard ones.
    std::vector<EntryPoints> entry_points;
    /// False for a C library: an `operator new` in the same file is not its own.
    bool defines_operators = true;
};

/// Where several match one file, the earlier has the better claim to the unprefixed names.
const std::vector<Allocator>& known_allocators();
/// Stands for any other file that defines malloc and free.
const Allocator& unknown_allocator();
/// malloc, free and their relatives, the busiest first.
const std::vector<EntryPoints>& standard_entry_points();
/// Every `operator new` and `operator delete`.
const std::vector<EntryPoints>& operator_entry_points();

}  // namespace heaptap
