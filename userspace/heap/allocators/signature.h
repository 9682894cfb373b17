// How an allocator's functions are described.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "system/arch/cpu.h"

namespace heaptap {

enum class Operation : std::uint8_t {
    Allocate,      // returns a block of size * count bytes, or null
    AllocateInto,  // the same, but returns 0 and stores the block at `pointer`
    Reallocate,    // replaces the block `pointer` unless it returns null; null for size 0 means freed
    Resize,        // resizes `pointer` in place, and has succeeded if it returns at least size
    Free,          // frees the block `pointer`
    Exit,          // a return instruction that may end a call begun at a probe without `return_probe`
};

/// What a function does, and which arguments are the pointer, size and count.
struct Signature {
    Operation operation;
    std::optional<Argument> pointer;
    std::optional<Argument> size;
    std::optional<Argument> count;
    bool may_throw = false;  // or runs a new-handler, which may switch stacks; rules out a return probe

    /// True for functions such as `strdup`, whose size must be found inside the function.
    [[nodiscard]] bool computes_size() const { return operation == Operation::Allocate && !size; }
};

constexpr Signature allocates(Argument size, std::optional<Argument> count = {}) {
    return {Operation::Allocate, {}, size, count};
}

constexpr Signature allocates_or_throws(Argument size, std::optional<Argument> count = {}) {
    return {Operation::Allocate, {}, size, count, true};
}

constexpr Signature reallocates(Argument pointer, Argument size, std::optional<Argument> count = {}) {
    return {Operation::Reallocate, pointer, size, count};
}

constexpr Signature kFrees = {Operation::Free, Argument::First};
constexpr Signature kCopiesString = {Operation::Allocate};

struct EntryPoints {
    Signature signature;
    std::vector<std::string> names;
};

/// malloc, free and their relatives, the busiest first.
const std::vector<EntryPoints>& standard_entry_points();
/// Every `operator new` and `operator delete`.
const std::vector<EntryPoints>& operator_entry_points();

}  // namespace heaptap
