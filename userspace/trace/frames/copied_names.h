#pragma once

#include "trace/frames/name_table.h"
#include "trace/kernel/event.h"

namespace heaptap {

/// Names for an interpreter's frames in one process, from the code objects that the BPF programs copy out. Thread-safe.
class CopiedNames final : public NameTable {
  public:
    CopiedNames(const FrameReader& reader, const RuntimeDescription& description, std::shared_ptr<NameQueue> queue,
                const FileMemory& memory)
        : NameTable(std::string(reader.module), std::move(queue), memory.jit_names),
          code_memory_(memory.jit_names),
          code_(reader.copied_code(description)) {}

    void add_code_piece(const Event& event) {
        const auto piece = event.as<code_piece_event>();
        const auto held = lock();
        if (!code_) return;
        code_->add(piece, event.tail<code_piece_event, std::uint8_t>(piece.bytes), [this](std::uint64_t bytes) {
            if (code_memory_.take(bytes)) return true;
            add_note("Some frames in " + path() +
                     " have no names: the memory that heaptap keeps for code objects was full.");
            return false;
        });
    }

  private:
    Lookup look_up(FileInspector& /*inspector*/, std::span<const std::uint64_t> frames) override {
        const auto held = lock();
        Lookup lookup;
        for (const std::uint64_t frame : frames)
            lookup.locations.push_back({code_ ? code_->name(frame) : std::vector<SourceFrame>()});
        return lookup;
    }

    void release_files() override {
        code_.reset();
        code_memory_.give_back();
    }

    MemoryPool::Share code_memory_;
    std::unique_ptr<CopiedCode> code_;
};

}  // namespace heaptap
