#pragma once

#include <map>
#include <memory>

#include "trace/frames/jit_names.h"
#include "trace/frames/loaded_file.h"

namespace heaptap {

/// Has each file read once, however many processes and containers map it. Thread-safe, and only `load` waits.
class FileCache {
  public:
    FileCache(const Programs& programs, bool plans_probes, std::vector<std::string> debug_directories);

    /// Never null: an unreadable file has `problem` set. `root` is the process's root folder, or -1. Waits up to 2 s
    /// for a stalled file system, and skips it from then on until it recovers. Waits for a parser as long as
    /// FileInspector::kTableLimits allow. Loads are serialised.
    std::shared_ptr<LoadedFile> load(Pid thread, int root, const Mapping& mapping);
    /// Waits as `load` does.
    std::optional<RuntimeDescription> describe_runtime(Pid thread, runtime_kind kind, const SharedHandle& file,
                                                       std::uint64_t bias) {
        return inspector_.describe_runtime(thread, kind, file, bias);
    }
    /// Makes present and future loads return at once, with a problem. Names are still looked up.
    void cancel() const { inspector_.cancel(); }

    [[nodiscard]] std::shared_ptr<Module> find(ModuleId id) const;
    /// A NameTable for one process.
    template <typename Table, typename... Arguments>
    [[nodiscard]] std::shared_ptr<Table> make_names(const Arguments&... arguments) const {
        return std::make_shared<Table>(arguments..., name_worker_.queue(), memory_);
    }
    [[nodiscard]] const std::shared_ptr<NameTable>& kernel_names() const { return kernel_names_; }

    /// Drops the files that no process has mapped for a while. Deleted files go sooner.
    void trim(Instant time);

  private:
    struct Entry {
        std::shared_ptr<LoadedFile> file;
        Instant last_used;
    };

    std::shared_ptr<LoadedFile> reuse(FileKey key);
    std::shared_ptr<Module> module_for(const std::string& path, const FileFacts& facts, std::optional<FileKey> key);
    /// Without a key, the file is read anew when it is next loaded.
    std::shared_ptr<LoadedFile> add(std::shared_ptr<Module> module, FileFacts facts, std::optional<FileKey> key);

    const Programs& programs_;
    bool plans_probes_;
    FileMemory memory_;
    NameWorker name_worker_;
    std::shared_ptr<NameTable> kernel_names_;

    std::mutex loading_;  // held across a load, so only other loads may take it
    FileInspector inspector_;

    mutable std::mutex mutex_;
    std::map<FileKey, Entry> files_;
    std::map<FileKey, std::weak_ptr<Module>> modules_by_key_;  // the stacks of ended images keep these alive
    std::map<ModuleId, std::weak_ptr<Module>> modules_;
    std::uint32_t last_id_ = 0;
};

}  // namespace heaptap
