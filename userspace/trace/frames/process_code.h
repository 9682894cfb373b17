#pragma once

#include <map>
#include <set>

#include "trace/frames/deferred_walk.h"
#include "trace/frames/file_cache.h"
#include "trace/frames/image_code.h"
#include "trace/frames/proc.h"
#include "trace/frames/process_runtimes.h"

namespace heaptap {

/// An ImageCode that follows the kernel's mapping records and /proc.
class ProcessCode final : public ImageCode {
  public:
    ProcessCode(FileCache& cache, Proc& proc, Pid thread, NameSources& names);

    [[nodiscard]] std::unique_ptr<ImageCode> fork(Pid child, NameSources& names) const override;
    void set_live_thread(Pid thread) override { thread_ = thread; }
    void add(const Mapping& mapping) override;
    void distrust_map() override { map_may_be_stale_ = true; }
    std::optional<CodeSizes> refresh() override { return read_proc(Reload::NewMappings); }
    void add_stack_piece(const Event& event) override;
    void add_code_piece(const Event& event) override { runtimes_.add_code_piece(event); }
    RawStack read_stack(const Event& event) override;
    void keep_names_for(const RawStack& stack) override { names_.keep_for(stack, cache_); }
    bool take_changed() override;
    [[nodiscard]] CodeSummary summary() const override;

  private:
    enum class Reload : std::uint8_t { NewMappings, AllMappings };

    std::optional<CodeSizes> read_proc(Reload reload);
    std::shared_ptr<LoadedFile> load(const Mapping& mapping);
    CodeMap::Region region_for(const Mapping& mapping);
    /// If the mapping at `index` is a copy of a file's code, returns that code's region.
    std::optional<CodeMap::Region> find_original(const std::vector<Mapping>& mappings, std::size_t index);
    const CodeMap::Region* find_region(std::uint64_t address);
    void finish_deferred(RawStack& stack, const stack_event& walk);
    /// Returns whether the walk can go on, because the map has the file with this key at `address`.
    bool identify(FileKey key, std::uint64_t address);

    FileCache& cache_;
    Proc& proc_;
    Pid thread_;
    Fd root_;
    NameSources& names_;
    CodeMap map_;
    ProcessRuntimes runtimes_;
    std::optional<std::uint64_t> vdso_;
    std::map<StackId, StackPieces> pieces_;
    Instant next_search_;
    bool map_may_be_stale_ = false;
    std::optional<FileKey> last_sought_;
    bool changed_ = true;
    int error_ = 0;  // why the mappings could not be read
};

class FileLibrary final : public CodeLibrary {
  public:
    FileLibrary(FileCache& cache, Proc& proc) : cache_(cache), proc_(proc) {}

    std::unique_ptr<ImageCode> open(Pid thread, NameSources& names) override;
    void trim(Instant time) override { cache_.trim(time); }

  private:
    FileCache& cache_;
    Proc& proc_;
};

}  // namespace heaptap
