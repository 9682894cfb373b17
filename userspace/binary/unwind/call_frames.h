// The records of `.eh_frame` and `.debug_frame`. What their instructions mean is in frame_rules.h.
#pragma once

#include <cstdint>
#include <vector>

#include "base/address_range.h"
#include "binary/elf/elf_file.h"

namespace heaptap {

/// What several functions share: a CIE.
struct CommonFrameInfo {
    ByteSpan instructions;
    std::uint64_t code_alignment = 1;
    std::int64_t data_alignment = 1;
    std::uint64_t return_register = 0;
    std::uint8_t address_encoding = 0;
    bool has_augmentation_data = false;
    bool signal_frame = false;
};

/// The unwind data of one function, or of one part of it: an FDE.
struct FrameDescription : AddressRange {
    ByteSpan instructions;
    std::uint32_t common = 0;  // an index into CallFrames::commons()
};

class CallFrames {
  public:
    /// Keeps the records before the first damaged one. `debug_file` must outlive this.
    explicit CallFrames(const ElfFile& file, const ElfFile* debug_file = nullptr);
    CallFrames(const CallFrames&) = delete;
    CallFrames& operator=(const CallFrames&) = delete;
    ~CallFrames() = default;

    [[nodiscard]] const std::vector<CommonFrameInfo>& commons() const { return commons_; }
    /// Sorted, disjoint, and each within one executable segment.
    [[nodiscard]] const std::vector<FrameDescription>& descriptions() const { return descriptions_; }
    [[nodiscard]] std::vector<AddressRange> ranges() const { return {descriptions_.begin(), descriptions_.end()}; }

  private:
    enum class Format { EhFrame, DebugFrame };

    void parse(const ElfFile& file, ByteSpan section, std::uint64_t address, Format format);
    void add_description(const ElfFile& file, ByteReader record, std::uint64_t address, std::uint32_t common);

    std::shared_ptr<Elf> mapping_;  // holds the instructions
    std::vector<CommonFrameInfo> commons_;
    std::vector<FrameDescription> descriptions_;
};

}  // namespace heaptap
