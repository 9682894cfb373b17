#pragma once

#include "binary/symbols/address_names.h"
#include "trace/frames/name_table.h"

namespace heaptap {

/// Names for the kernel's code. No user can write or stall /proc/kallsyms, so it needs no inspector. Thread-safe.
class KernelNames : public NameTable {
  public:
    KernelNames(std::shared_ptr<NameQueue> queue, const FileMemory& memory)
        : NameTable("[kernel]", std::move(queue), memory.file_names) {}

  private:
    Lookup look_up(FileInspector& /*inspector*/, std::span<const std::uint64_t> addresses) override {
        Lookup found;
        for (auto& name : name_kernel_addresses(addresses)) {
            found.locations.push_back({.frames = {{.function = std::move(name)}}});
        }
        return found;
    }
};

}  // namespace heaptap
