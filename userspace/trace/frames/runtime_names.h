#pragma once

#include "trace/frames/name_table.h"

namespace heaptap {

/// Names for a runtime's frames in one process, from its memory. Thread-safe.
class RuntimeNames final : public NameTable {
  public:
    RuntimeNames(Pid thread, runtime_kind kind, RuntimeDescription description, std::shared_ptr<NameQueue> queue,
                 const FileMemory& memory)
        : NameTable(std::string(frame_reader(kind).module), std::move(queue), memory.jit_names),
          thread_(thread),
          kind_(kind),
          description_(std::move(description)) {}

  private:
    Lookup look_up(FileInspector& inspector, std::span<const std::uint64_t> frames) override {
        auto [locations, failure] = inspector.name_runtime_frames(thread_, kind_, description_, frames);
        Lookup lookup{.locations = std::move(locations)};
        if (failure) lookup.note = "Some frames in " + path() + " have no names: " + failure->reason + ".";
        return lookup;
    }

    Pid thread_;
    runtime_kind kind_;
    RuntimeDescription description_;
};

}  // namespace heaptap
