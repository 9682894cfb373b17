#pragma once

#include "trace/frames/name_table.h"
#include "trace/kernel/event.h"
#include "trace/ledger/stack_table.h"

namespace heaptap {

/// Names for the Python frames of one process, from the code objects that the BPF programs copy out. Thread-safe.
class PythonNames final : public NameTable {
  public:
    PythonNames(int minor_version, std::shared_ptr<NameQueue> queue, const FileMemory& memory);

    void add_code_piece(const Event& event);

  private:
    struct Code {
        std::string name;
        std::string file;
        ByteBuffer lines;
        std::uint32_t first_line = 0;
        bool is_whole = false;  // else its table of lines is being sent for the first time
    };

    Lookup look_up(FileInspector& inspector, std::span<const std::uint64_t> frames) override;
    void release_files() override;

    int minor_version_;
    MemoryPool::Share code_memory_;
    std::unordered_map<std::uint64_t, Code> codes_;
};

/// Takes the Python frames off the end of a stack event's frames.
std::vector<RawFrame> take_python_frames(RawStack& stack);
/// Puts them in place of the interpreter's own frames, which `interpreter` holds. `end` is why they stop, if too soon.
void merge_python_frames(RawStack& stack, std::span<const RawFrame> frames, stack_end end,
                         std::span<const AddressRange> interpreter);

}  // namespace heaptap
