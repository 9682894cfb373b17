#pragma once

#include <map>

#include "frames/deferred_walk.h"
#include "frames/file_cache.h"
#include "frames/frame_namer.h"
#include "kernel/event_queue.h"

namespace heaptap {

/// The code of one running image: what it has mapped, and so what its stack events mean.
class ProcessCode {
  public:
    /// A forked child starts with the mappings of its `parent`; any other image with those in /proc.
    ProcessCode(FileCache& cache, Pid thread, const ProcessCode* parent, NameSources& names);

    void set_live_thread(Pid thread) { thread_ = thread; }
    void add(const Mapping& mapping);
    /// Says that mapping records have stopped, or had, so that only /proc can tell what is mapped now.
    void distrust_map() { map_may_be_stale_ = true; }
    /// Reads /proc anew, as is needed after mapping records were lost.
    void reread();

    void add_stack_piece(const Event& event);
    /// Finishes the walk if it was deferred, and keeps whatever will be needed to name its frames.
    RawStack read_stack(const Event& event);

    [[nodiscard]] std::vector<std::shared_ptr<LoadedFile>> files() const { return map_.files(); }
    /// Whether the process has a breakpoint at every probe site of its allocators.
    [[nodiscard]] bool has_all_breakpoints() const;
    /// Whether any file was mapped since the last call.
    bool take_changed() { return std::exchange(changed_, false); }
    /// Why the mappings could not be read.
    [[nodiscard]] int error() const { return error_; }

  private:
    const CodeMap::Region* find_region(std::uint64_t address);
    /// Returns whether the walk can go on: the file that deferred it is the one that the map has there.
    bool identify(FileKey key, std::uint64_t address);

    FileCache& cache_;
    Pid thread_;
    Fd root_;
    NameSources& names_;
    CodeMap map_;
    std::map<StackId, StackPieces> pieces_;
    Instant last_reread_;
    bool map_may_be_stale_ = false;
    std::optional<FileKey> last_sought_;
    bool changed_ = true;
    int error_ = 0;
};

}  // namespace heaptap
