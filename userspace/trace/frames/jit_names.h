#pragma once

#include "trace/frames/name_table.h"

namespace heaptap {

/// Names for the generated code of one process, from its perf map. Until `close` it holds the process's root folder,
/// which may keep a container's mounts busy. Thread-safe.
class JitNames : public NameTable {
  public:
    JitNames(Pid thread, std::shared_ptr<NameQueue> queue, const FileMemory& memory);

  private:
    Lookup look_up(FileInspector& inspector, std::span<const std::uint64_t> addresses) override;
    void release_files() override { root_.reset(); }
    void learn_owner();

    Pid pid_;
    int inner_pid_;
    uid_t owner_ = 0;
    std::shared_ptr<const Fd> root_;
};

}  // namespace heaptap
