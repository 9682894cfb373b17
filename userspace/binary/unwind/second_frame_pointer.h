// glibc's lazy binding trampolines base their frame on a register other than the frame pointer. Tracking a third
// register would slow every walk. But the function that they call pushes that register first, so it can be read from
// the callee's frame.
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
