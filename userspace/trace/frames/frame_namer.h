#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "trace/frames/file_cache.h"
#include "trace/ledger/stack_table.h"

namespace heaptap {

/// The name tables for the frames of one trace.
struct NameSources {
    std::map<ModuleId, std::shared_ptr<Module>> modules;
    std::shared_ptr<JitNames> jit;
    std::map<runtime_kind, std::shared_ptr<NameTable>> runtimes;
    std::shared_ptr<NameTable> kernel;

    /// Keeps the tables needed to name `stack`, even after its files leave the cache. Never waits.
    void keep_for(const RawStack& stack, const FileCache& cache);
    /// Null if nothing was kept for the frame.
    [[nodiscard]] NameTable* table_of(RawFrame frame) const;
};

/// The note for a process some of whose names missed the time limit.
constexpr std::string_view kNamesPendingNote = "Some names are still being looked up.";

struct NamingOptions {
    /// Called while names are looked up, which can take seconds for a large binary.
    std::function<void(std::string_view module, std::size_t done, std::size_t total)> progress;
    /// After this, a frame that has no name yet keeps its module and offset. The look-up goes on for a later snapshot.
    std::optional<Duration> time_limit;
};

enum class Naming { Finished, Pending };

/// Names the stacks of one snapshot in two steps. Only the quick first step, `number`, needs the tracer's lock.
class FrameNamer {
  public:
    /// The result is provisional until `name`. Never waits.
    Stack number(const RawStack& stack, const NameSources& sources);
    /// Also notes, for each process, why any of its frames lack names.
    Naming name(Snapshot& snapshot, const NamingOptions& options) const;

  private:
    /// The frames of this snapshot that one table names.
    struct Source {
        std::shared_ptr<NameTable> table;
        std::vector<FrameId> frames;
    };
    struct Numbered {
        RawFrame frame;
        std::size_t source;
    };

    /// Returns, for each source, whether its look-up is unfinished.
    [[nodiscard]] std::vector<bool> await_names(const NamingOptions& options) const;
    /// Returns the frames that each numbered frame expands to.
    [[nodiscard]] std::vector<Stack> make_frames(std::vector<Frame>& frames) const;

    std::vector<Source> sources_;
    std::vector<Numbered> numbered_;
    std::unordered_map<const NameTable*, std::size_t> source_numbers_;
    std::unordered_map<RawFrame, FrameId> shared_numbers_;
    std::map<std::pair<const JitNames*, RawFrame>, FrameId> jit_numbers_;
};

}  // namespace heaptap
