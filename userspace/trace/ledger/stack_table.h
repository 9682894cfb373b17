#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/ids.h"
#include "bpf/core/abi.h"

namespace heaptap {

/// A frame in the encoding of abi.h, before it has a name.
using RawFrame = std::uint64_t;

inline bool in_module(RawFrame frame) { return (frame & (FRAME_KERNEL | FRAME_JIT)) == 0; }
inline bool in_kernel(RawFrame frame) { return (frame & FRAME_KERNEL) != 0; }
inline bool in_runtime(RawFrame frame) {
    return !in_module(frame) && !in_kernel(frame) && generated_kind_of(frame) != CODE_ANONYMOUS;
}
inline ModuleId module_of(RawFrame frame) { return static_cast<ModuleId>(frame >> 32); }

struct RawStack {
    std::vector<RawFrame> frames;
    stack_end end = STACK_LOST;
    std::string thread;  // the name of the first thread that had this stack

    [[nodiscard]] std::optional<std::string> thread_name() const {
        return thread.empty() ? std::nullopt : std::optional(thread);
    }
};

/// The value of `stack_end` in a snapshot.
std::string_view stack_end_name(stack_end end);

/// The stacks of one trace. Several ids may name one stack, since a deferred walk gets an id of its own.
class StackTable {
  public:
    /// The site for bytes that have no stack, and for stacks past the limit.
    static constexpr SiteId kStackless{0};

    explicit StackTable(std::size_t limit) : limit_(limit), stacks_(1) {}

    void define(StackId id, RawStack stack);
    /// An undefined id gets a site too, since its frames may still arrive.
    SiteId site_of(StackId id);
    /// The site of a stack that has no id, because it did not come from an event.
    SiteId site_of(RawStack stack);
    /// Forgets the id if it is single-use. Call once no further event will use it.
    void release(StackId id);

    /// While frozen, new stacks go to kStackless.
    void set_frozen(bool frozen) { frozen_ = frozen; }
    /// Frees the memory that only further events would need.
    void forget_ids();

    [[nodiscard]] std::size_t size() const { return stacks_.size(); }
    [[nodiscard]] const RawStack& stack(SiteId site) const { return stacks_[raw(site)]; }

  private:
    std::size_t limit_;
    bool frozen_ = false;
    std::vector<RawStack> stacks_;
    std::unordered_map<StackId, SiteId> by_id_;
    std::unordered_map<std::size_t, SiteId> by_content_;
};

}  // namespace heaptap
