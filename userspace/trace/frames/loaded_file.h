#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/frames/module.h"
#include "trace/kernel/programs.h"

namespace heaptap {

/// What tracing needs of a mapped file, with its unwind table in the kernel for as long as this lives. Thread-safe.
class LoadedFile {
  public:
    /// A null `module` means a file of generated code. The module is open for as long as this lives.
    LoadedFile(const Programs& programs, std::shared_ptr<Module> module, FileFacts facts, const FileMemory& memory);
    LoadedFile(const LoadedFile&) = delete;
    LoadedFile& operator=(const LoadedFile&) = delete;
    ~LoadedFile();

    /// Tells the BPF unwinder that `key` identifies this file.
    void publish(FileKey key);
    [[nodiscard]] bool published_as(FileKey key) const;

    [[nodiscard]] const std::shared_ptr<Module>& module() const { return module_; }
    /// The handle through which uprobes are attached. Not null if there are plans.
    [[nodiscard]] const SharedHandle& handle() const { return handle_; }
    [[nodiscard]] bool is_go() const { return module_ && module_->header().is_go; }
    [[nodiscard]] std::span<const Segment> segments() const;
    [[nodiscard]] const UnwindTable& unwind_table() const { return unwind_table_; }
    /// Every probe lies in an executable segment.
    [[nodiscard]] const FilePlan& plan() const { return plan_; }
    /// Why the file could not be read, or not all of it.
    [[nodiscard]] const std::optional<std::string>& problem() const { return problem_; }

  private:
    [[nodiscard]] bool upload_table();
    void erase_table();

    const Programs& programs_;
    std::shared_ptr<Module> module_;
    SharedHandle handle_;
    MemoryPool::Share table_memory_;
    UnwindTable unwind_table_;
    FilePlan plan_;
    std::optional<std::string> problem_;
    std::uint32_t chunks_ = 0;
    bool uploaded_ = false;

    mutable std::mutex keys_mutex_;
    std::vector<FileKey> keys_;
};

}  // namespace heaptap
