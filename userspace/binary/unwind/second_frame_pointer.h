// glibc's trampolines for lazy binding keep their frame in another register than the frame pointer. Following a third
// register would slow every walk. But the function that they call pushes it first thing, so it can be read from there.
#pragma once

#include <vector>

#include "binary/unwind/frame_inference.h"
#include "system/arch/instruction.h"

namespace heaptap {

class SecondFramePointer {
  public:
    /// The arguments must outlive this.
    SecondFramePointer(const ElfFile& file, const CallFrames& frames) : file_(&file), frames_(&frames) {}

    /// Sorted rules for the last byte of the calls in `code`, where the CFA is that register plus `cfa_offset`.
    std::vector<InferredRule> rules_at_calls(AddressRange code, std::int32_t cfa_offset);

  private:
    static constexpr std::size_t kMaxInstructions = 100'000;

    std::vector<Instruction> decode(AddressRange code);
    std::optional<std::int32_t> where_saved_by(std::uint64_t function);

    const ElfFile* file_;
    const CallFrames* frames_;
    std::size_t decoded_ = 0;
};

}  // namespace heaptap
