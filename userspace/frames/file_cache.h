#pragma once

#include <map>
#include <memory>

#include "frames/loaded_file.h"
#include "process/mappings.h"

namespace heaptap {

/// Reads each file once, however many processes and containers map it.
class FileCache {
  public:
    FileCache(const Programs& programs, std::optional<ReturnProbes> return_probes,
              std::vector<std::string> debug_directories)
        : programs_(programs), return_probes_(return_probes), debug_directories_(std::move(debug_directories)) {}

    /// Never null: a file that cannot be read is one with a problem. `root` is the process's root folder, or -1.
    std::shared_ptr<LoadedFile> load(Pid thread, int root, const Mapping& mapping);
    [[nodiscard]] std::shared_ptr<Module> find(ModuleId id) const;
    /// Drops what no process has mapped for a while.
    void trim(Instant time);

  private:
    struct Entry {
        std::shared_ptr<LoadedFile> file;
        Instant last_used;
    };

    std::shared_ptr<Module> make_module(const std::string& path, std::shared_ptr<const ElfFile> file, int root);
    std::shared_ptr<LoadedFile> read(Fd file, FileKey key, const std::string& path, int root);

    const Programs& programs_;
    std::optional<ReturnProbes> return_probes_;
    std::vector<std::string> debug_directories_;
    std::map<FileKey, Entry> files_;
    std::map<FileKey, std::weak_ptr<Module>> modules_by_key_;  // the stacks of ended images keep these alive
    std::map<ModuleId, std::weak_ptr<Module>> modules_;
    std::uint32_t last_id_ = 0;
};

}  // namespace heaptap
