// Queries on a file's machine code, with which an allocator's description finds functions that have no symbols.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "heap/allocators/signature.h"

namespace heaptap {

/// A function that allocates when the thread's cache cannot, and returns the block that the program will get.
struct SlowPathFunction {
    std::string_view name;  // in the allocator's source
    std::uint64_t address = 0;
    Signature signature;
};

/// A call or a tail jump to the start of a function in the same file.
struct CallSite {
    std::uint64_t callee = 0;
    bool is_tail_call = false;
    std::optional<Argument> size;                    // the argument that passes on the caller's size, unchanged
    std::optional<std::int64_t> size_compared_with;  // by the last branch before the call
    std::optional<std::int64_t> fourth_argument;     // if it is a constant
};

/// Functions are identified by address. Every search is bounded, so an answer may be incomplete.
class CallGraph {
  public:
    CallGraph() = default;
    CallGraph(const CallGraph&) = delete;
    CallGraph& operator=(const CallGraph&) = delete;
    CallGraph(CallGraph&&) = delete;
    CallGraph& operator=(CallGraph&&) = delete;
    virtual ~CallGraph() = default;

    /// An entry point of the allocator, by its unprefixed name. If it only jumps to another function, returns that one.
    virtual std::optional<std::uint64_t> entry(std::string_view name) = 0;
    /// `function`, and all functions that it reaches in at most `depth` calls or jumps.
    virtual std::vector<std::uint64_t> reachable_from(std::uint64_t function, int depth) = 0;
    /// `size` is the argument of `function` that holds the size. Its value is traced to each call.
    virtual std::vector<CallSite> calls_in(std::uint64_t function, Argument size) = 0;
    /// Whether it has a return instruction of its own.
    virtual bool returns(std::uint64_t function) = 0;
    virtual bool uses_constant(std::uint64_t function, std::uint64_t value) = 0;
    /// Those of `functions` that take the address of this C string.
    virtual std::vector<std::uint64_t> users_of(std::string_view text, std::vector<std::uint64_t> functions) = 0;
};

/// The first call that passes `test`, provided that all such calls have the same callee and the same size argument.
template <typename Test>
std::optional<CallSite> only_callee(const std::vector<CallSite>& calls, Test test) {
    std::optional<CallSite> found;
    for (const CallSite& call : calls) {
        if (!test(call)) continue;
        if (!found) found = call;
        if (found->callee != call.callee || found->size != call.size) return std::nullopt;
    }
    return found;
}

}  // namespace heaptap
