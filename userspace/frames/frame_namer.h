#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "frames/jit_names.h"
#include "frames/module.h"
#include "ledger/stack_table.h"

namespace heaptap {

/// Where the frames of one trace get their names.
struct NameSources {
    std::map<ModuleId, std::shared_ptr<Module>> modules;
    std::shared_ptr<JitNames> jit;
};

inline bool in_module(RawFrame frame) { return (frame & (FRAME_KERNEL | FRAME_JIT)) == 0; }
inline bool in_kernel(RawFrame frame) { return (frame & FRAME_KERNEL) != 0; }
inline ModuleId module_of(RawFrame frame) { return static_cast<ModuleId>(frame >> 32); }

struct NamingOptions {
    /// Called while names are looked up, which can take seconds for a large binary.
    std::function<void(std::string_view module, std::size_t done, std::size_t total)> progress;
};

/// Gives the stacks of one snapshot their frames in two steps, of which only the quick one needs the tracer's lock.
class FrameNamer {
  public:
    /// The result is provisional until `name`.
    Stack number(const RawStack& stack, const NameSources& sources);
    void name(Snapshot& snapshot, const NamingOptions& options) const;

  private:
    struct Pending {
        RawFrame frame;
        std::shared_ptr<Module> module;
        std::shared_ptr<JitNames> jit;
    };

    [[nodiscard]] std::vector<Stack> make_frames(std::vector<Frame>& frames, const NamingOptions& options) const;

    std::vector<Pending> pending_;
    std::unordered_map<RawFrame, FrameId> shared_numbers_;
    std::map<std::pair<const JitNames*, RawFrame>, FrameId> jit_numbers_;
};

}  // namespace heaptap
