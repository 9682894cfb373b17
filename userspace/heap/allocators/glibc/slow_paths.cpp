#include "heap/allocators/glibc/slow_paths.h"

namespace heaptap::glibc {

// When the thread's cache misses, every entry point calls _int_malloc(arena, bytes), the only user of this message.
// From 2.42 malloc reaches it through a second function.
std::vector<SlowPathFunction> find_slow_paths(CallGraph& code) {
    const auto malloc = code.entry("malloc");
    if (!malloc) return {};
    const std::vector<std::uint64_t> near = code.reachable_from(*malloc, 2);
    const auto users = code.users_of("malloc(): smallbin double linked list corrupted", near);
    if (users.size() != 1) return {};
    // Skip tail jumps: they may lead to a part that the compiler split off, which need not have the same arguments.
    for (const std::uint64_t caller : near) {
        for (const CallSite& call : code.calls_in(caller, Argument::First)) {
            if (call.callee == users[0] && !call.is_tail_call && call.size == Argument::Second) {
                return {{"_int_malloc", call.callee, allocates(Argument::Second)}};
            }
        }
    }
    return {};
}

}  // namespace heaptap::glibc
