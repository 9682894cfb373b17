#pragma once

#include "trace/frames/name_table.h"

namespace heaptap {

/// A file that stacks refer to, by file offset. Its names outlive the process, dlclose and an upgrade. Thread-safe.
class Module : public NameTable {
  public:
    Module(ModuleId id, std::string path, FileHeader header, std::shared_ptr<NameQueue> queue,
           const FileMemory& memory);

    [[nodiscard]] ModuleId id() const { return id_; }
    /// Without segments if the file could not be read.
    [[nodiscard]] const FileHeader& header() const { return header_; }

    /// Takes names from `files` until `close`, and from `copy` instead of the file itself if there is room for it.
    void open(NamingFiles files, SharedHandle copy);
    /// Adds a sentence to `notes`.
    void note(const std::string& sentence);

  private:
    Lookup look_up(FileInspector& inspector, std::span<const std::uint64_t> file_offsets) override;
    void release_files() override;
    [[nodiscard]] Frame bare_frame(std::uint64_t file_offset) const override;

    ModuleId id_;
    FileHeader header_;
    NamingFiles files_;
    MemoryPool::Share copy_memory_;
    // Cleared by a lasting failure, so that it is not retried. Only the NameWorker uses these.
    bool dwarf_usable_ = true;
    bool symbols_usable_ = true;
};

}  // namespace heaptap
