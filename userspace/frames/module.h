#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "snapshot/snapshot.h"
#include "symbols/symbolizer.h"

namespace heaptap {

/// A file that stacks refer to. It stays open, so that its names outlive the process, dlclose and an upgrade.
/// Thread-safe.
class Module {
  public:
    /// `file` is null if it could not be read.
    Module(ModuleId id, std::string path, std::shared_ptr<const ElfFile> file, const DebugSearch& search);

    [[nodiscard]] ModuleId id() const { return id_; }
    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] const std::shared_ptr<const ElfFile>& file() const { return file_; }

    /// The function at a file offset, after those that were inlined into it there.
    std::vector<Frame> frames_at(std::uint32_t file_offset);
    /// Frees the debug data if no new address has been asked about since `time`. Never waits.
    void release_memory_unused_since(Instant time);

  private:
    ModuleId id_;
    std::string path_;
    std::shared_ptr<const ElfFile> file_;

    std::mutex mutex_;
    std::optional<Symbolizer> symbolizer_;
    std::unordered_map<std::uint32_t, SourceLocation> locations_;
    std::optional<Instant> last_lookup_;
};

}  // namespace heaptap
